// Drives graphs of example_recording.c. tests/outputs/test_browser.py renders them into $GRAPHS.
import assert from "node:assert/strict";
import { test } from "node:test";

import { withFile } from "./browser.js";

const FULL_WIDTH = 1168;

function withGraph(name, use, options = {}) {
  const viewport = { width: 1280, height: 900 };
  return withFile(`${process.env.GRAPHS}/${name}.svg`, { viewport, ...options }, use);
}

function framesOf(page) {
  return page.locator("#frames > g:not(#narrow-frames)").evaluateAll((groups) =>
    groups.map((group) => ({
      title: group.querySelector("title")?.textContent ?? "",
      label: group.querySelector("text")?.textContent ?? "",
      light: !!group.querySelector("text.light"),
      fills: [...group.querySelectorAll("rect")].map((rect) => rect.getAttribute("fill")),
      widths: [...group.querySelectorAll("rect")].map((rect) => rect.width.baseVal.value),
      x: group.querySelector("rect").x.baseVal.value,
      y: group.querySelector("rect").y.baseVal.value,
    })),
  );
}

async function frameNamed(page, name) {
  return (await framesOf(page)).find((frame) => frame.title.startsWith(`${name} (`));
}

async function pointAt(page, name) {
  const { x, y, widths } = await frameNamed(page, name);
  await page.mouse.move(x + widths[0] / 2, y + 8 - (await page.evaluate("scrollY")));
}

async function zoomTo(page, name) {
  await pointAt(page, name);
  await page.mouse.down();
  await page.mouse.up();
  await page.mouse.move(0, 0);
}

function assertNear(actual, expected, slack = 1.1) {
  assert.ok(Math.abs(actual - expected) <= slack, `${actual} is not near ${expected}`);
}

function channels(fill) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(fill.slice(at, at + 2), 16));
  return { red, green, blue };
}

test("the script draws the picture that shows without it", async () => {
  const kinds = ["cpi", "ratio", "classic", "plain", "untimed"];
  for (const name of [...kinds, "reversed", "wakers", "wakers-reversed"]) {
    const drawn = await withGraph(name, framesOf);
    const fixed = await withGraph(name, framesOf, { javaScriptEnabled: false });
    assert.ok(fixed.length > 10);
    assert.equal(drawn.length, fixed.length);
    drawn.forEach((frame, i) => {
      assert.deepEqual({ ...frame, x: 0, widths: 0 }, { ...fixed[i], x: 0, widths: 0 });
      assertNear(frame.x, fixed[i].x, 0.02);
      frame.widths.forEach((width, band) => assertNear(width, fixed[i].widths[band], 0.02));
    });
  }
});

test("without scripts there is a header and no dead control", () =>
  withGraph(
    "plain",
    async (page) => {
      const header = await page.locator("#header").textContent();
      for (const part of ["server (pid 70)", "10.00 s", "io 3,000 ms", "No CPI"]) {
        assert.ok(header.includes(part), part);
      }
      assert.equal(await page.locator("button, input").count(), 0);
    },
    { javaScriptEnabled: false },
  ));

test("colours follow CPI and state, in proportion", () =>
  withGraph("cpi", async (page) => {
    const parse = await frameNamed(page, "parse");
    const [efficient, waiting] = parse.fills.map(channels);
    const stalled = channels((await frameNamed(page, "chase_pointers")).fills[0]);
    assert.ok(efficient.red > 3 * efficient.green && efficient.red > 3 * efficient.blue);
    assert.ok(stalled.red > 3 * stalled.green && stalled.blue > 3 * stalled.green);
    assert.ok(waiting.blue > 2 * waiting.red);
    assertNear(parse.widths[1] / parse.widths[0], 600 / 2100, 0.001);
  }));

test("a chosen ratio has its own legend and is never called CPI", () =>
  withGraph("ratio", async (page) => {
    const header = await page.locator("#header").textContent();
    assert.match(header, /faults per ticks \(overall 0\.601\)/);
    assert.doesNotMatch(header, /CPI/);
    assert.match((await frameNamed(page, "lookup")).title, /faults per ticks: 4\.00 \(95% range 3\.\d\d to 4\.\d\d\)$/);
  }));

test("a tooltip has the time, the share, the states and CPI", () =>
  withGraph("cpi", async (page) => {
    await pointAt(page, "parse");
    assert.deepEqual(await page.locator("#tooltip > *").allTextContents(), [
      "parse",
      "2,100 ms, 10.5% of all",
      "running 1,500 ms (71.4% of this frame)",
      "runnable 600.0 ms (28.6% of this frame)",
      "CPI: 0.250 (95% range 0.236 to 0.265)",
    ]);
    await page.mouse.move(0, 0);
    assert.ok(await page.locator("#tooltip").isHidden());
    assert.ok(await frameNamed(page, "parse"));
  }));

test("zooming brings up thin frames, below the header, until it is reset", () =>
  withGraph("cpi", async (page) => {
    const whole = await framesOf(page);
    assert.equal(await frameNamed(page, "deepest"), undefined);
    await zoomTo(page, "lookup");
    assertNear((await frameNamed(page, "chase_pointers")).widths[0], FULL_WIDTH);
    assert.equal(await frameNamed(page, "parse"), undefined);
    await page.click("#reset");
    assert.deepEqual(await framesOf(page), whole);

    await zoomTo(page, "handle");
    const deepest = await frameNamed(page, "deepest");
    const controls = await page.locator("#controls").boundingBox();
    assert.match(deepest.title, /3\.00 ms[^]*CPI: too few samples/);
    assert.ok(deepest.y >= controls.y + controls.height);
  }));

test("the views lay the graph out again", () =>
  withGraph("cpi", async (page) => {
    await page.click("#view-on-cpu");
    assertNear((await frameNamed(page, "lookup")).widths[0], (FULL_WIDTH * 2000) / 7000);
    assert.equal(await frameNamed(page, "[sleeping]"), undefined);
    assert.match(await page.textContent("#status"), /7,000 ms .* 13,000 ms left out/);
    await zoomTo(page, "lookup");
    await page.click("#view-off-cpu");
    assert.equal(await frameNamed(page, "lookup"), undefined);
    assert.match((await frameNamed(page, "parse")).title, /^parse \(600\.0 ms, 4\.6%\)/);
    await pointAt(page, "parse");
    assert.match(await page.textContent("#tooltip"), /4\.6% of all 13,000 ms in this view/);
    await page.fill("#search", "^parse$");
    assert.match(await page.textContent("#matched"), /^Matched: 600.0 ms \(.*% of the .* ms shown\)$/);
  }));

test("search counts each stack once, drawn or not", () =>
  withGraph("cpi", async (page) => {
    const searches = {
      "^(flush|fsync)$": "6,000 ms (30.0%)",
      deepest: "3.00 ms (<0.1%)",
      "[io]": "3,000 ms (15.0%)",
      "codec<(": "500.0 ms (2.5%)",
      nowhere: "0 ms (0.0%)",
    };
    for (const [search, total] of Object.entries(searches)) {
      await page.fill("#search", search);
      assert.equal(await page.textContent("#matched"), `Matched: ${total}`);
    }
    await page.fill("#search", "fsync");
    assert.deepEqual(await page.locator(".match text").allTextContents(), ["fsync"]);
    await page.keyboard.press("Escape");
    assert.equal(await page.locator(".match").count(), 0);
  }));

test("a waker stands on its wait, and follows it through search, zoom and views", () =>
  withGraph("wakers", async (page) => {
    const names = ["futex_wait", "woken by server", "futex_wake", "log_line"];
    const tower = await Promise.all(names.map((name) => frameNamed(page, name)));
    tower.slice(1).forEach((frame, below) => {
      assert.ok(frame.y < tower[below].y);
      assertNear(frame.widths[0], FULL_WIDTH / 5);
    });
    assert.equal(new Set(tower.map((frame) => frame.fills[0])).size, 3);
    assert.match(tower[3].title, /the waits it ended/);
    assert.match(await page.textContent("#header"), /Wakers:/);
    assert.match(await page.textContent("#status"), /20,000 ms across/);

    await page.fill("#search", "log_line");
    assert.equal(await page.textContent("#matched"), "Matched: 4,000 ms (20.0%)");
    await zoomTo(page, "woken by server");
    await page.click("#view-off-cpu");
    assertNear((await frameNamed(page, "log_line")).widths[0], FULL_WIDTH);
    await page.click("#view-on-cpu");
    assert.equal(await frameNamed(page, "log_line"), undefined);
  }));

test("names stay text", () =>
  withGraph("cpi", async (page) => {
    const name = '<script>fail()</script>]]>&"\\x0a;\\x1b';
    await pointAt(page, name);
    assert.equal(await page.textContent("#tooltip b"), name);
    assert.equal(await page.locator("script").count(), 1);
  }));

test("a narrow graph keeps its header and controls inside it", () =>
  withGraph("narrow", async (page) => {
    assert.equal(await page.textContent("#title"), "A <narrow> one");
    await zoomTo(page, "pool");
    const top = Math.min(...(await framesOf(page)).map((frame) => frame.y));
    for (const part of await page.locator("#header text, button:visible, input, #status").all()) {
      const box = await part.boundingBox();
      assert.ok(box.x + box.width <= 400 && box.y + box.height <= top, await part.textContent());
    }
  }));

test("a graph of 200,000 stacks keeps all of its time", () =>
  withGraph("large", async (page) => {
    await page.fill("#search", "function_");
    assert.equal(await page.textContent("#matched"), "Matched: 200,000 ms (100.0%)");
  }));

test("a graph without time speaks of samples", () =>
  withGraph("untimed", async (page) => {
    assert.match(await page.textContent("#status"), /^Width is samples: 20,000 samples across/);
    await page.fill("#search", "deepest");
    assert.equal(await page.textContent("#matched"), "Matched: 3 samples (<0.1%)");
  }));

test("frames that the file has no room for still count in totals and searches", () =>
  withGraph("vast", async (page) => {
    assert.match(await page.textContent("#status"), /20,000 ms across.*under 2.00 ms are merged/);
    await page.fill("#search", "needle");
    assert.equal(await page.textContent("#matched"), "Matched: 200.0 ms (1.0%)");
    await page.fill("#search", "function_(7|8)$");
    assert.match(await page.textContent("#matched"), /^Matched: .* \([45]\..%\) to .* \((9|10)\..%\)$/);
    await zoomTo(page, "server");
    await page.fill("#search", "needle");
    assert.match(await page.textContent("#matched"), /^Matched: at least 0 ms/);
  }));

test("a differential graph zooms and hides idleness, and keeps its colours", () =>
  withGraph("diff", async (page) => {
    const old = await frameNamed(page, "old");
    assertNear(old.widths[0], FULL_WIDTH / 8);
    async function assertDoubled() {
      const { title, fills, widths } = await frameNamed(page, "old");
      assert.deepEqual([title, fills], [old.title, old.fills]);
      assertNear(widths[0], FULL_WIDTH / 4);
    }
    await zoomTo(page, "serve");
    await assertDoubled();
    await page.click("#reset");
    await page.click("#show-idle");
    assert.equal(await frameNamed(page, "aeMain"), undefined);
    await assertDoubled();
  }));

test("each view of a differential graph is labelled with its own change", () =>
  withGraph("diff-views", async (page) => {
    for (const [view, label, amounts, absent] of [
      ["all", "serve -12%", "5,000 before, 4,400 after", "idle"],
      ["on-cpu", "serve +215%", "1,000 before, 3,150 after", "waiting"],
      ["off-cpu", "serve -69%", "4,000 before, 1,250 after", "on CPU"],
    ]) {
      await page.click(`#view-${view}`);
      const frame = await frameNamed(page, "serve");
      assert.equal(frame.label, label);
      assert.ok(frame.title.includes(amounts) && !frame.title.includes(absent), frame.title);
    }
  }));
