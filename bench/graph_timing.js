// node graph_timing.js GRAPH SEARCH...: prints as JSON how long Chromium takes over the slowest zoom
// and the slowest search, in ms from the event until the next picture has been drawn.
import { pathToFileURL } from "node:url";

import { withTab } from "./browser.js";

/* global document, MouseEvent, requestAnimationFrame */
async function timeInPage(searches) {
  const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const timed = async (element, event) => {
    await drawn();
    const start = performance.now();
    element.dispatchEvent(event);
    await drawn();
    return performance.now() - start;
  };
  const frames = document.getElementById("frames").children;
  const click = (frame) => timed(frame, new MouseEvent("click", { bubbles: true }));
  const zooms = [];
  for (const index of [4, 8, 40, 200]) {
    zooms.push(await click(frames[Math.min(index, frames.length - 2)]), await click(frames[0]));
  }
  const box = document.getElementById("search");
  const finds = [];
  for (const search of searches) {
    box.value = search;
    finds.push(await timed(box, new Event("input")));
  }
  const matched = document.getElementById("matched").textContent;
  return { zoom: Math.max(...zooms), search: Math.max(...finds), matched };
}

const [graph, ...searches] = process.argv.slice(2);
await withTab({ width: 1280, height: 1000 }, async (page) => {
  await page.goto(pathToFileURL(graph).href);
  console.log(JSON.stringify(await page.evaluate(timeInPage, searches)));
});
