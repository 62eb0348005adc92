// Opens pages in a headless Chromium that reaches nothing but local files and the page's own server.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];
const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];

/** @returns {string | undefined} the first Chromium on the PATH */
function findChromium() {
  const folders = (process.env.PATH ?? '').split(path.delimiter);
  return NAMES.flatMap((name) => folders.map((folder) => path.join(folder, name))).find(fs.existsSync);
}

/**
 * @param {URL} url
 * @param {URL} start
 */
function isAllowed(url, start) {
  if (['file:', 'blob:', 'data:'].includes(url.protocol)) return true;
  return url.hostname === '127.0.0.1' && url.origin === start.origin;
}

/**
 * Loads a file, or a URL on 127.0.0.1, and closes the browser once `use` is done with the page.
 * `problems` collects console errors, uncaught exceptions, and the refused requests to elsewhere.
 * @template T
 * @param {string} target
 * @param {(page: import('playwright-core').Page, problems: string[]) => Promise<T>} use
 * @param {import('playwright-core').BrowserContextOptions} [options] such as colorScheme
 * @returns {Promise<T>}
 */
async function withPage(target, use, options = {}) {
  const start = /^(file|http):/.test(target) ? new URL(target) : pathToFileURL(target);
  const executablePath = findChromium();
  if (!executablePath) throw new Error('there is no chromium on the PATH');
  const browser = await chromium.launch({
    executablePath,
    args: FLAGS,
    chromiumSandbox: process.getuid?.() !== 0, // Chromium's sandbox refuses to run as root
  });
  try {
    const viewport = { width: 1400, height: 900 };
    const page = await browser.newPage({ viewport, serviceWorkers: 'block', ...options });
    /** @type {string[]} */
    const problems = [];
    page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
    page.on('pageerror', (error) => problems.push(error.message));
    await page.route(
      (url) => !isAllowed(url, start),
      (route) => {
        problems.push(`request for ${route.request().url()}`);
        return route.abort();
      },
    );
    await page.goto(start.href);
    return await use(page, problems);
  } finally {
    await browser.close();
  }
}

module.exports = { findChromium, withPage };
