// What the tests of pages share. tests/outputs/test_page.py renders them into $PAGES.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import { withFile } from "./browser.js";

/* global location, requestAnimationFrame */

export function withPage(name, use, viewport = { width: 1366, height: 900 }) {
  return withFile(`${process.env.PAGES}/${name}.html`, { viewport }, async (page) => {
    await page.waitForSelector("#loading", { state: "detached" });
    await use(page);
  });
}

export function drawn(page) {
  return page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  );
}

export async function textOf(page, selector) {
  await drawn(page);
  return page.textContent(selector);
}

export async function goTo(page, hash) {
  await page.evaluate((wanted) => {
    location.hash = wanted;
    return new Promise((done) => globalThis.addEventListener("hashchange", done, { once: true }));
  }, hash);
}

export async function drag(page, selector, from, to) {
  const box = await page.locator(selector).boundingBox();
  await page.mouse.move(box.x + from.x, box.y + from.y);
  await page.mouse.down();
  await page.mouse.move(box.x + to.x, box.y + to.y, { steps: 3 });
  await page.mouse.up();
}

/** Drags over the widest patch of colour in the highest line of a map that has any. */
export async function dragOverSpike(page, selector) {
  await drawn(page);
  const spike = await page.locator(selector).evaluate((canvas) => {
    const { data, width, height } = canvas
      .getContext("2d")
      .getImageData(0, 0, canvas.width, canvas.height);
    for (let y = 0; y < height; y++) {
      let [widest, run] = [null, 0];
      for (let x = 0; x < width; x++) {
        const [red, , blue, opacity] = data.subarray((y * width + x) * 4);
        run = opacity === 255 && Math.abs(red - blue) > 40 ? run + 1 : 0;
        if (run > (widest?.width ?? 2)) widest = { x: x - run + 1, y, width: run };
      }
      if (widest) return widest;
    }
    return null;
  });
  assert.ok(spike, `nothing is drawn on ${selector}`);
  const { x, y, width } = spike;
  await drag(page, selector, { x: x - 8, y: y - 3 }, { x: x + width + 8, y: y + 3 });
}

/** The table on show, as a list of {name, own, total, on, off, ratio}. */
export async function functionsOf(page) {
  await drawn(page);
  const rows = await page
    .locator("#functions tbody tr")
    .evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
  return rows.map(([name, ...texts]) => {
    const [own, total, on, off, ratio] = texts.map((text) => Number(text.replaceAll(",", "")));
    return { name, own, total, on, off, ratio };
  });
}

export function latmapJson(command, input, ...options) {
  const words = [command, `${process.env.PAGES}/${input}`, "-f", "json", ...options];
  return JSON.parse(execFileSync(process.env.LATMAP, words, { maxBuffer: 1e9 }));
}

/** The page shows three digits, or whole milliseconds. */
export function assertShown(shown, exact, what, slack = 0) {
  const limit = Math.min(0.51, exact / 200 + 0.001) + slack;
  assert.ok(Math.abs(shown - exact) <= limit, `${what}: the page has ${shown}, not ${exact}`);
}

export async function selectedMs(page) {
  return Number((await textOf(page, "#selected")).match(/: ([\d,.]+) ms$/)[1].replaceAll(",", ""));
}

export async function assertAgreesWithExport(page, input, options, slack = 0) {
  const { stacks } = latmapJson("export", input, ...options.split(" ").filter(Boolean));
  const sum = (wanted) => stacks.filter(wanted).reduce((ms, stack) => ms + stack.ms, 0);
  assertShown(await selectedMs(page), sum(Boolean), `all of '${options}'`, slack);
  const rows = await functionsOf(page);
  assert.ok(rows.length > 3);
  for (const { name, own, total, on } of rows) {
    const what = `${name} in '${options}'`;
    const has = ({ frames }) => frames.includes(name);
    assertShown(
      own,
      sum(({ frames }) => frames.at(-1) === name),
      what,
      slack,
    );
    assertShown(total, sum(has), what, slack);
    assertShown(
      on,
      sum((stack) => has(stack) && stack.state === "running"),
      what,
      slack,
    );
  }
}

export async function assertAgreesWithReport(page, input) {
  const legend = await textOf(page, "#states");
  const { ms: states, idle_ms: idle } = latmapJson("report", input);
  for (const [state, ms] of Object.entries({ ...states, sleeping: states.sleeping - idle, idle })) {
    const shown = legend.match(`${state} (?:about )?([\\d,.]+) ms`)?.[1] ?? "0";
    assertShown(Number(shown.replaceAll(",", "")), ms, state);
  }
}
