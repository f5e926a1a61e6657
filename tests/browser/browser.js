// One browser for all the tests of a file: Chromium, or the Firefox that $FIREFOX names.
import assert from "node:assert/strict";
import { after, before } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium, firefox } from "playwright-core";

let browser;
const tabs = new Map();
let visits = 0;

before(async () => {
  if (process.env.FIREFOX) {
    browser = await firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX });
    return;
  }
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    chromiumSandbox: process.getuid() !== 0,
    args: ["--disable-background-networking"],
  });
});
after(() => browser?.close());

/** A tab costs far more to open than a file does, so there is one for each set of options. */
async function tabFor(options) {
  const key = JSON.stringify(options);
  if (!tabs.has(key)) {
    const tab = { page: await browser.newPage(options), requests: [], surprises: [] };
    tab.page.on("pageerror", (error) => tab.surprises.push(error));
    tab.page.on("console", (message) => tab.surprises.push(message.text()));
    tab.page.on("request", (request) => tab.requests.push(request.url()));
    tabs.set(key, tab);
  }
  return tabs.get(key);
}

/** Runs `use` on a file, which must neither fail nor ask for anything else. */
export async function withFile(path, options, use) {
  const { page, requests, surprises } = await tabFor(options);
  // A new address, or the browser would restore the last visit's scrolling and search.
  const url = `${pathToFileURL(path).href}?${++visits}`;
  await page.mouse.move(0, 0);
  requests.length = surprises.length = 0;
  await page.goto(url);
  const result = await use(page);
  assert.deepEqual([...surprises, ...requests.filter((each) => !each.startsWith(url))], []);
  return result;
}
