// How the SVG and the page behave by default. tests/outputs/test_both_browsers.py renders them.
import assert from "node:assert/strict";
import { test } from "node:test";

import { withFile } from "./browser.js";
import { drag, drawn, functionsOf, textOf, withPage } from "./page.js";

/* global document, history, innerHeight */

function withGraph(name, use, viewport = { width: 1280, height: 700 }) {
  return withFile(`${process.env.PAGES}/${name}.svg`, { viewport }, use);
}

/** Where a part is in the window, or null. A frame is found by its name. */
async function boxOf(page, selector, name) {
  await drawn(page);
  return page.evaluate(
    ([wanted, text]) => {
      const isNamed = (each) => !text || each.textContent.startsWith(`${text} (`);
      const found = [...document.querySelectorAll(wanted)].find(isNamed);
      const { x, y, width, height } = found?.getBoundingClientRect() ?? {};
      return found ? { x, y, width, height, isInSight: y >= 0 && y + height <= innerHeight } : null;
    },
    [selector, name],
  );
}

const frame = (page, name) => boxOf(page, "#frames > g", name);

async function click(page, selector, name) {
  const { x, y, width, height } = await boxOf(page, selector, name);
  await page.mouse.click(x + width / 2, y + height / 2);
  await page.mouse.move(0, 0);
}

const read = (page, selector) =>
  drawn(page).then(() => page.evaluate((each) => document.querySelector(each).textContent, selector));

async function back(page) {
  await page.evaluate(
    () =>
      new Promise((done) => {
        globalThis.addEventListener("popstate", () => setTimeout(done, 50), { once: true });
        history.back();
      }),
  );
}

test("idle time and the kernel's work are a click away, and Back and Reset undo that", () =>
  withGraph("shop", async (page) => {
    assert.equal(await frame(page, "pool"), null);
    await click(page, "#idle-bar");
    assert.ok((await frame(page, "pool")).width > 1200);
    await back(page);
    assert.equal(await frame(page, "pool"), null);

    assert.equal(await frame(page, "tcp_sendmsg"), null);
    await click(page, "#frames > g", "[kernel]");
    assert.ok((await frame(page, "tcp_sendmsg")).width > 1200);
    await back(page);
    assert.equal(await frame(page, "tcp_sendmsg"), null);

    await click(page, "#show-idle");
    await click(page, "#view-on-cpu");
    await click(page, "#reset");
    assert.match(await read(page, "#status"), /^Width is time, idleness aside: 20,000 ms across/);
  }));

test("a tall graph opens on its finding, and its controls stay in sight", () =>
  withGraph("tall", async (page) => {
    for (const selector of [".mark", ".finding", "#search"]) {
      assert.ok((await boxOf(page, selector)).isInSight, selector);
    }
    await page.evaluate(() => globalThis.scrollTo(0, 1e6));
    assert.ok((await frame(page, "all")).isInSight);
    assert.ok((await boxOf(page, "#search")).isInSight);
  }));

test("the graph follows the window's width, and no text is cut off", async () => {
  for (const width of [420, 800, 1700]) {
    const check = async (page) => {
      assert.ok(Math.abs((await frame(page, "all")).width - (width - 32)) < 20);
      await click(page, "#frames > g", "flush");
      const cut = await page.evaluate((right) => {
        const isCut = (each) =>
          each.getBoundingClientRect().right > right || each.scrollWidth > each.clientWidth + 1;
        const texts = [...document.querySelectorAll("#header text")];
        const isOutside = (each) => each.getBoundingClientRect().right > right;
        const controls = [...document.querySelectorAll("#status, #controls button")];
        return [...texts.filter(isOutside), ...controls.filter(isCut)].map((e) => e.textContent);
      }, width);
      assert.deepEqual(cut, []);
    };
    await withGraph("shop", check, { width, height: 700 });
  }
});

test("the graph lists a function's callers and callees, and hints at a bad pattern", () =>
  withGraph("shop", async (page) => {
    await click(page, "#frames > g", "flush");
    await click(page, "#show-neighbours");
    assert.match(await read(page, ".callers"), /its 6,000 ms6,000 ms, 100.0%worker_main$/);
    assert.match(await read(page, ".callees"), /3,000 ms, 50.0%fsync \[disk\]2,000 ms, 33.3%compress/);
    await click(page, "#search");
    await page.keyboard.type("zz(");
    assert.match(await read(page, "#matched"), /^Not a regular expression \(.+\)/);
  }));

test("the page opens on work, with the program's functions in its table", () =>
  withPage("shop", async (page) => {
    assert.equal(await textOf(page, "#selected"), "Everything, idleness aside: 20,000 ms");
    assert.match(await textOf(page, "#finding"), /^Idleness aside, /);
    const rows = await functionsOf(page);
    const names = rows.map(({ name }) => name);
    assert.deepEqual(names.filter((name) => /_start|clone|SYSCALL|tcp_|ep_poll|accept/.test(name)), []);
    assert.equal(rows.find(({ name }) => name === "write").own, 900);
    assert.equal(rows.find(({ name }) => name === "fsync [disk]").own, 3000);

    await page.click("#functions td button[title=handle]");
    assert.match(await textOf(page, ".callers"), /100.0%event_loop$/);
    assert.match(await textOf(page, ".callees"), /2,100 ms, 44.7%parse/);
    await page.fill("#search", "zz(");
    assert.match(await textOf(page, "#matched"), /^Not a regular expression/);
    await page.click("#bar-idle");
    assert.equal(await textOf(page, "#selected"), "Everything: 1,020,000 ms");
    await page.click("#reset");
    assert.equal(await textOf(page, "#selected"), "Everything, idleness aside: 20,000 ms");
  }));

test("Back undoes a drag at once, and a zoom", () =>
  withPage("busy", async (page) => {
    const whole = await textOf(page, "#selected");
    await drag(page, "#waits", { x: 200, y: 30 }, { x: 700, y: 60 });
    const dragged = await textOf(page, "#selected");
    assert.notEqual(dragged, whole);
    await page.click("#graph", { position: { x: 20, y: 25 } });
    await page.waitForFunction(() => document.location.hash.includes("zoom="));
    await back(page);
    assert.equal(await textOf(page, "#selected"), dragged);
    await back(page);
    assert.equal(await textOf(page, "#selected"), whole);
  }));

test("the maps follow the toggles", () =>
  withPage("shop", async (page) => {
    // Colours go by the largest cell, so one figure is part of the picture.
    async function pictureOf(id) {
      await drawn(page);
      await page.hover(id, { position: { x: 300, y: 5 } });
      const pixels = await page.locator(id).evaluate((canvas) => canvas.toDataURL());
      return pixels + (await textOf(page, "#tooltip"));
    }
    for (const [tab, id, toggle] of [
      ["lengths", "#waits", "#show-idle"],
      ["lengths", "#waits", "#sides [value=on]"],
      ["lengths", "#busy", "#sides [value=off]"],
      ["cpu", "#cpu", "#sides [value=off]"],
      ["threads", "#threads", "#sides [value=on]"],
      ["threads", "#threads", "#show-idle"],
    ]) {
      await page.click(`#tabs [value=${tab}]`);
      const before = await pictureOf(id);
      await page.click(toggle);
      assert.ok((await pictureOf(id)) !== before, `${id} ignores ${toggle}`);
      await page.click("#reset");
    }
  }));

test("all of a stall's ring can be clicked, and the arrows go on from it", () =>
  withPage("busy", async (page) => {
    await drawn(page);
    // The ring is the only ink on the map.
    const ring = await page.locator("#waits").evaluate((canvas) => {
      const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height - 16);
      const spots = [];
      for (let at = 0; at < data.length; at += 4) {
        const [x, y] = [(at / 4) % width, Math.floor(at / 4 / width)];
        if (x > 60 && data[at + 3] && Math.max(data[at], data[at + 2]) < 50) spots.push({ x, y });
      }
      return spots;
    });
    const byX = ring.toSorted((a, b) => a.x - b.x);
    for (const position of [ring[0], ring.at(-1), byX[0], byX.at(-1)]) {
      await page.keyboard.press("Escape");
      await page.click("#waits", { position });
      assert.match(await textOf(page, "#selected"), /^One wait of 300 ms at 2 s/);
    }
    await page.keyboard.press("ArrowRight");
    assert.match(await textOf(page, "#selected"), /^Waits of 200 ms to 500 ms, 2\.0\d s to 2\.3\d s/);
  }));

test("with the keyboard, the readout stays in sight and the frame stays chosen", () =>
  withPage(
    "tall",
    async (page) => {
      await drawn(page);
      await page.focus("#graph");
      for (let step = 0; step < 30; step++) await page.keyboard.press("ArrowDown");
      assert.ok((await boxOf(page, "#frame")).isInSight);
      await page.keyboard.press("t");
      assert.match(await textOf(page, "#frame"), /^level_30 /);
    },
    { width: 1000, height: 500 },
  ));

test("200,000 stacks open and zoom", async () => {
  await withGraph("large", async (page) => {
    const spot = await page.evaluate(() => {
      const { x, y } = document.querySelector("#narrow-frames path").getPointAtLength(0);
      globalThis.scrollTo(0, y - innerHeight + 100);
      return { x: x + 0.5, y: y + 8 - globalThis.scrollY };
    });
    await drawn(page);
    await page.mouse.click(Math.ceil(spot.x), spot.y);
    assert.match(await read(page, "#status"), /^Showing [\d,]+ samples \([\d.]+% of 200,000 samples\)/);
  });
  await withPage("large", async (page) => {
    assert.equal(await textOf(page, "#selected"), "Everything: 200,000 samples");
  });
});
