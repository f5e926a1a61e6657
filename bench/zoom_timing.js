// node zoom_timing.js FILE: prints as JSON how long an SVG or a page takes to its first paint, and
// over each of some zooms, in ms until the next picture has been drawn.
import { pathToFileURL } from "node:url";

import { withTab } from "./browser.js";

/* global document, MouseEvent, requestAnimationFrame */
async function timeInPage() {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  while (document.getElementById("loading")) await drawn();
  await drawn();
  const open = performance.now();
  const canvas = document.getElementById("graph");
  const zooms = [];
  for (const step of [1, 0, 2, 0, 4, 0, 6, 0]) {
    const frames = document.getElementById("frames")?.children;
    const target = canvas ?? frames[Math.min(step ** 3, frames.length - 2)];
    const { x, y } = target.getBoundingClientRect();
    await new Promise((done) => setTimeout(done, 200));
    const start = performance.now();
    const spot = { clientX: x + 2, clientY: y + 18 * step + 9 };
    target.dispatchEvent(new MouseEvent("click", { bubbles: true, ...spot }));
    await drawn();
    zooms.push(performance.now() - start);
  }
  return { open, zooms };
}

await withTab({ width: 1366, height: 900 }, async (page) => {
  // A browser that has just started is still busy with itself.
  await page.waitForTimeout(2000);
  await page.goto(pathToFileURL(process.argv[2]).href);
  console.log(JSON.stringify(await page.evaluate(timeInPage)));
});
