// speedscope.js FILE: opens it in speedscope's viewer, and prints the title and the table rows.
import assert from "node:assert/strict";

import { chromium } from "playwright-core";

const VIEWER = new URL("../../node_modules/speedscope/dist/release/index.html", import.meta.url);

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  chromiumSandbox: process.getuid() !== 0,
  args: ["--disable-background-networking"],
});
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1600 }, offline: true });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  await page.goto(VIEWER.href);
  await page.setInputFiles("#file", process.argv[2]);
  await page.getByText("Sandwich").click();
  await page.getByText("Symbol Name").waitFor();
  const rows = await page
    .locator("tr")
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
  assert.deepEqual(errors, []);
  console.log(JSON.stringify({ title: await page.title(), rows }));
} finally {
  await browser.close();
}
