// Loads files into speedscope, in Chromium, and has it export what it understood of each.
//
//   node speedscope.js FILE...
//
// Writes FILE.totals: a line for each frame of each profile, of the profile's name, the frame's name,
// its time, and the part of that which it spent at the root, joined by tabs.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const { withPage } = require('./chromium.js');

const APP = path.join(path.dirname(require.resolve('speedscope/package.json')), 'dist/release/index.html');

/**
 * speedscope exports every profile as evented, sampled ones too.
 * @param {any} exported
 */
function* totals({ shared, profiles }) {
  for (const profile of profiles) {
    const times = new Map();
    const opened = [];
    for (const { type, at, frame } of profile.events) {
      if (type === 'O') {
        opened.push(at);
        continue;
      }
      const time = at - opened.pop();
      const [all, atRoot] = times.get(frame) ?? [0, 0];
      times.set(frame, [all + time, atRoot + (opened.length ? 0 : time)]);
    }
    for (const [frame, time] of times) yield [profile.name, shared.frames[frame].name, ...time].join('\t');
  }
}

/**
 * @param {import('playwright-core').Page} page
 * @param {string} file
 */
async function load(page, file) {
  if ((await page.title()) !== 'speedscope') await page.reload();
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
  const exported = JSON.parse(fs.readFileSync(await download.path(), 'utf8'));
  fs.writeFileSync(`${file}.totals`, [...totals(exported), ''].join('\n'));
}

withPage(APP, async (page) => {
  for (const file of process.argv.slice(2)) await load(page, file);
}).catch((error) => {
  console.error(`speedscope: ${error.message}`);
  process.exitCode = 1;
});
