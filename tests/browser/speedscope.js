// speedscope.js FILE...: opens each in speedscope's viewer, and prints its title and table rows.
import assert from "node:assert/strict";

import { chromium } from "playwright-core";

const VIEWER = new URL("../../node_modules/speedscope/dist/release/index.html", import.meta.url);

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  chromiumSandbox: process.getuid() !== 0,
  args: ["--disable-background-networking"],
});
try {
  const page = await browser.newPage({ viewport: { width: 800, height: 1600 }, offline: true });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  const shown = [];
  for (const file of process.argv.slice(2)) {
    await page.goto(VIEWER.href);
    await page.setInputFiles("#file", file);
    await page.getByText("Sandwich").click();
    await page.getByText("Symbol Name").waitFor();
    const rows = await page
      .locator("tr")
      .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
    shown.push({ title: await page.title(), rows });
  }
  assert.deepEqual(errors, []);
  console.log(JSON.stringify(shown));
} finally {
  await browser.close();
}
