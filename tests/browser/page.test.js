// Drives pages of busy_recording.c and example_recording.c.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import * as shared from "./page.js";

const { assertAgreesWithExport, drag, functionsOf, goTo, selectedMs, textOf, withPage } = shared;
const TOUR = [...Array(5).fill("ArrowDown"), "ArrowRight", "ArrowRight", "ArrowDown"];
const WAITS = "--state sleeping,io";

async function walk(page, ...keys) {
  await shared.drawn(page);
  await page.focus("#graph");
  for (const key of keys) await page.keyboard.press(key);
  return page.textContent("#frame");
}

test("every kind of selection agrees with the export, and the whole with the report", () =>
  withPage("busy", async (page) => {
    await shared.assertAgreesWithReport(page, "busy");
    for (const [hash, options] of [
      ["time=1-4&sort=total", "--from 1s --to 4s"],
      [
        "time=2.13-3.57&waits=10-12",
        `--from 2.13s --to 3.57s ${WAITS} --min-wait 5ms --max-wait 19999999ns`,
      ],
      ["time=3-5&busy=11-21", "--from 3s --to 5s --state running --min-busy 10ms"],
    ]) {
      await goTo(page, hash);
      await assertAgreesWithExport(page, "busy", options);
    }
  }));

test("selection flags and the title apply", () =>
  withPage("selected", async (page) => {
    assert.equal(await page.title(), "</title><b>mine</b>");
    assert.match(await textOf(page, "#notes"), /left out/);
    await assertAgreesWithExport(page, "busy", "--from 1.5s --comm worker --exclude recv");
    assert.match(await walk(page, "ArrowDown"), /^worker \(tid \d+\) /);
  }));

test("drags on the CPU map and on threads select, and the address keeps the view", () =>
  withPage("busy", async (page) => {
    await page.click("text=CPU use");
    await shared.drawn(page);
    await drag(page, "#cpu", { x: 300, y: 248 }, { x: 560, y: 2 });
    assert.equal(await textOf(page, "#selected"), "1 s to 3 s: 8,000 ms");
    await page.click("#tabs [value=threads]");
    await shared.drawn(page);
    await drag(page, "#threads", { x: 20, y: 10 }, { x: 20, y: 50 });
    assert.equal(await textOf(page, "#selected"), "2 threads: 12,000 ms");
    await drag(page, "#threads", { x: 160, y: 10 }, { x: 160, y: 50 });
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Shift+ArrowRight");
    await page.keyboard.press("Enter");
    await page.keyboard.press("r");
    await page.keyboard.press("t");
    assert.equal(await textOf(page, "#selected"), "2 threads, 0.1 s to 0.3 s: 400.0 ms");
    await page.waitForURL(/theme=dark/);
    const before = await page.innerText("#page");
    await page.reload();
    await page.waitForSelector("#loading", { state: "detached" });
    assert.equal(await page.innerText("#page"), before);
    assert.equal(await page.getAttribute("html", "data-theme"), "dark");
    await goTo(page, "time=x-3&waits=4-99&stall=1e9&map=no&zoom=..&firstThread=-1&search=(");
    assert.equal(await selectedMs(page), 24000);
  }));

test("a page that had to fold its rarest stacks says so, and still adds up", () =>
  withPage("vast", async (page) => {
    assert.match(await textOf(page, "#resolution"), /folded into \[rare stacks\]/);
    await shared.assertAgreesWithReport(page, "vast");
  }));

test("the list of stalls selects one exactly", () =>
  withPage("busy", async (page) => {
    await page.click("text=Longest stalls");
    await page.click("#stalls tr:first-child");
    assert.equal(
      await textOf(page, "#selected"),
      "One wait of 300 ms at 2 s, in worker (70): 300.0 ms",
    );
    assert.match(await textOf(page, "#heaviest"), /with 100.0% of that: fsync ← planted_wait/);
  }));

test("the graph has the SVG's colours, and zooms, reverses, searches and sorts", () =>
  withPage("cpi", async (page) => {
    assert.match(await walk(page, "ArrowDown"), /^server · 10,000 ms/);
    await page.keyboard.press("Enter");
    await page.waitForURL(/zoom=\d/);
    await page.fill("#search", "[io]");
    assert.equal(await textOf(page, "#matched"), "Matched 3,000 ms (15.0% of all 20,000 ms selected)");
    await page.fill("#search", "^chase");
    assert.equal(await textOf(page, "#matched"), "Matched 2,000 ms (10.0% of all 20,000 ms selected)");
    assert.match(await walk(page, "ArrowDown"), / ms, [\d.]+% of all 20,000 ms selected · /);
    assert.deepEqual(await functionsOf(page), [
      { name: "chase_pointers", own: 2000, total: 2000, on: 2000, off: 0, ratio: 4 },
    ]);
    await goTo(page, "side=on&reverse=true");
    assert.match(
      await walk(page, "ArrowDown"),
      /^chase_pointers · 2,000 ms.*CPI: 4.00 \(95% range/,
    );
    assert.equal(await page.getAttribute("#frame .swatch", "style"), "background:#6e1a78");
    await page.click("#sort-ratio");
    await shared.drawn(page);
    await page.click("#sort-ratio");
    assert.equal((await functionsOf(page))[0].name, "parse");
  }));

test("time that a toggle hides is told apart from time that was not recorded", () =>
  withPage("busy", async (page) => {
    await goTo(page, "time=2-2.3&waits=15-16&side=on");
    assert.match(await textOf(page, "#heaviest"), /^This view hides all 300.0 ms .*: choose All/);
    await goTo(page, "time=7-8&side=on");
    assert.match(await textOf(page, "#heaviest"), /^Nothing was recorded here/);
  }));

test("hostile names stay text", () =>
  withPage("cpi", async (page) => {
    await page.fill("#search", "<script>");
    const [{ name }] = await functionsOf(page);
    assert.equal(name, '<script>fail()</script>]]>&"\\x0a;\\x1b');
    await page.click("#functions td button");
    assert.equal(await textOf(page, "#matched"), "Matched 97.0 ms (0.5%)");
    assert.equal(await page.locator("script").count(), 1);
  }));

test("reversed, a wait begins with its waker", () =>
  withPage("wakers", async (page) => {
    await goTo(page, "side=off");
    assert.match(await walk(page, "ArrowDown", "ArrowRight"), /^woken by server · 4,000 ms/);
    assert.match(await walk(page, "ArrowDown"), /^futex_wake /);
  }));

test("an input without a time axis has a graph, a table and the reason, even on a phone", () =>
  withPage(
    "untimed",
    async (page) => {
      assert.equal(await page.isVisible("#maps"), false);
      assert.match(await page.innerText("#no-maps"), /no maps.*weighed in samples/);
      assert.equal(await textOf(page, "#selected"), "Everything: 20,000 samples");
      assert.equal((await functionsOf(page))[0].name, "ep_poll");
      assert.equal(await page.locator("html").evaluate((root) => root.scrollWidth), 380);
    },
    { width: 380, height: 700 },
  ));

test("a page sized by an event maps it, and its parts add up", () =>
  withPage("cycles", async (page) => {
    const selected = async () => {
      const [, count] = (await textOf(page, "#selected")).match(/: ([\d,]+) cycles$/);
      return Number(count.replaceAll(",", ""));
    };
    const whole = await selected();
    assert.ok(
      (await textOf(page, "#facts")).startsWith(`${whole.toLocaleString("en-US")} cycles in`),
    );
    assert.deepEqual(await page.locator("#tabs :visible").allInnerTexts(), ["cycles", "Threads"]);
    assert.match(await textOf(page, "#cpu-key"), /[1-9][\d,]+ cycles/);
    assert.doesNotMatch(await page.innerText("[aria-label=Stacks]"), /\bms\b/);
    await goTo(page, "time=0-2");
    const early = await selected();
    await goTo(page, "time=2-6&map=lengths");
    assert.ok(early > 0 && early < whole);
    assert.equal(early + (await selected()), whole);
  }));

test("the script words and colours each frame as the SVG's writer does", async () => {
  for (const name of ["cpi", "classic"]) {
    const svg = execFileSync(process.env.LATMAP, ["render", "--all-frames", `${process.env.PAGES}/${name}`]);
    const groups = `${svg}`.matchAll(/<g><title>([^<]*)<\/title><rect [^>]*fill="(#\w+)"/g);
    const drawn = new Set([...groups].map(([, title, fill]) => `${title}\n${fill}`));
    await withPage(name, async (page) => {
      const seen = new Set();
      for (const key of TOUR) {
        const [frame, amounts, ...lines] = (await walk(page, key)).split(" · ");
        const fill = (await page.getAttribute("#frame .swatch", "style")).slice(-7);
        const heading = `${frame} (${amounts.replace(" of what is shown", "")})`;
        const text = [heading, ...lines, fill].join("\n");
        assert.ok(drawn.has(text), `the SVG of ${name} has no frame like this:\n${text}`);
        seen.add(text);
      }
      assert.ok(seen.size > 4, `only ${[...seen]}`);
    });
  }
});

test("a drag over slow requests gives their stacks, and agrees with the export", () =>
  withPage("requests", async (page) => {
    assert.match(await textOf(page, "#request-findings"), /5,000; .*queued behind, rare_path/);
    const { width } = await page.locator("#requests").boundingBox();
    await drag(page, "#requests", { x: 60, y: 2 }, { x: width - 2, y: 30 });
    assert.match(await textOf(page, "#selected"), /^Requests of [\d.]+ ms to [\d.]+ ms, 0 s to/);
    assert.match(await textOf(page, "#heaviest"), /rare_path/);
    await goTo(page, "latency=0-99");
    await assertAgreesWithExport(page, "requests", "--requests");
    await goTo(page, "latency=42-99&time=2-5");
    await assertAgreesWithExport(page, "requests", "--slower-than 10ms --from 2s --to 5s");
  }));

test("a click on a slow request gives its timeline, which adds up", () =>
  withPage("requests", async (page) => {
    const { width } = await page.locator("#requests").boundingBox();
    const spot = { x: 56 + (width - 56) * 0.324, y: 20 };
    await drag(page, "#requests", spot, spot);
    assert.match(await textOf(page, "#selected"), /^One request at 3.201 s, on 127/);
    assert.equal(await selectedMs(page), 40.2);
    const rows = await page.locator("#parts tr").allInnerTexts();
    assert.match(rows[0], /queued/);
    assert.match(rows.join("\n"), /40 ms\s+sleeping\s+server \(70\)\s+nanosleep ← rare_path/);
    await page.keyboard.press("Escape");
    await shared.drawn(page);
    assert.ok(await page.isHidden("#timeline"));
    await page.click("#slowest-request");
    assert.match(await textOf(page, "#selected"), /^One request at 0.201 s/);
  }));
