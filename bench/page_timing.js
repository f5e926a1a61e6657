// node page_timing.js PAGE SECONDS: prints as JSON how long Chromium takes to open the page, and over its
// slowest redraw, in ms until the next picture has been drawn.
import { pathToFileURL } from "node:url";

import { withTab } from "./browser.js";

/* global document, location, requestAnimationFrame, addEventListener, MutationObserver */
function watchOpening() {
  globalThis.drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const shown = new Promise((done) => {
    const check = () => document.getElementById("selected")?.textContent && done();
    new MutationObserver(check).observe(document, { childList: true, subtree: true });
  });
  globalThis.opened = shown.then(globalThis.drawn).then(() => performance.now());
}

async function timeViews(seconds) {
  const [half, most] = [`time=0-${Math.ceil(seconds / 2)}`, `time=1-${seconds}`];
  const views = [half, most, `${most}&waits=9-12`, "busy=9-21", "threads=0-8", "search=step_1"];
  views.push("reverse=true", `reverse=true&${most}`, "sort=name", "map=cpu", "map=threads");
  views.push("map=stalls", `window=0-${Math.ceil(seconds / 2)}`, "theme=dark");
  const redraws = {};
  for (const view of views) {
    await globalThis.drawn();
    const start = performance.now();
    location.hash = view;
    await new Promise((done) => addEventListener("hashchange", done, { once: true }));
    await globalThis.drawn();
    redraws[view] = performance.now() - start;
  }
  return redraws;
}

const [file, seconds] = process.argv.slice(2);
await withTab({ width: 1366, height: 900 }, async (page) => {
  await page.addInitScript(watchOpening);
  await page.goto(pathToFileURL(file).href);
  const open = await page.evaluate(() => globalThis.opened);
  const redraws = await page.evaluate(timeViews, Number(seconds));
  await page.click("#longest-wait");
  await page.evaluate(() => globalThis.drawn());
  const texts = ["#resolution", "#selected", "#heaviest"].map((id) => page.textContent(id));
  const [resolution, stall, stack] = await Promise.all(texts);
  console.log(JSON.stringify({ open, redraws, resolution, stall, stack }));
});
