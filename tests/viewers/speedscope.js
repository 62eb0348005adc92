// Loads files into speedscope, in Chromium, and has it export what it understood of each.
//
//   node speedscope.js FILE...
//
// Writes FILE.loaded.json, in which every profile is evented or sampled as speedscope holds it.
'use strict';
const path = require('node:path');
const { withPage } = require('./chromium.js');

const APP = path.join(path.dirname(require.resolve('speedscope/package.json')), 'dist/release/index.html');

/**
 * @param {import('playwright-core').Page} page
 * @param {string} file
 */
async function load(page, file) {
  await page.reload();
  const refused = page.waitForEvent('console', {
    predicate: (message) => message.text().includes('Failed to load format'),
    timeout: 0,
  });
  await page.setInputFiles('input#file', file);
  await Promise.race([
    page.waitForFunction(() => document.title.endsWith(' - speedscope'), null, { timeout: 120_000 }),
    refused.then((message) => Promise.reject(new Error(`${file}: ${message.text()}`))),
  ]);
  const [download] = await Promise.all([
    page.waitForEvent('download', { timeout: 120_000 }),
    page.keyboard.press('Control+s'),
  ]);
  await download.saveAs(`${file}.loaded.json`);
}

withPage(APP, async (page) => {
  for (const file of process.argv.slice(2)) await load(page, file);
}).catch((error) => {
  console.error(`speedscope: ${error.message}`);
  process.exitCode = 1;
});
