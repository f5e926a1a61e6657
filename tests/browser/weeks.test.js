// Drives the page of a week of history_recording.c.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

import { drawn, goTo, textOf, withPage } from "./page.js";

test("it opens on the whole week, and marks what happened", () =>
  withPage("week", async (page) => {
    assert.match(await textOf(page, "#selected"), /^Everything/);
    assert.match(await textOf(page, "#facts"), /6\.75 days of 7\.00 days/);
    const marks = page.locator("#annotations button");
    assert.deepEqual(await marks.allTextContents(), ["gap", "restart", "deploy"]);
    await marks.first().click();
    assert.match(
      await textOf(page, "#annotation"),
      /No recorder ran for 6 h, from Wed 03-04 02:00:00 to Wed 03-04 08:00:00 UTC/,
    );
    const [gap, map] = [await marks.first().boundingBox(), await page.locator("#requests").boundingBox()];
    await page.mouse.move(gap.x + 20, map.y + 5);
    assert.match(await textOf(page, "#tooltip"), /No recorder ran/);
  }));

test("a deploy tells a command that works", () =>
  withPage("week", async (page) => {
    await page.click("#annotations .deploy");
    assert.match(await textOf(page, "#annotation"), /at Sun 03-08 12:05:00 UTC \(build id 5ca1ab1e/);
    const command = (await textOf(page, "#annotation code")).replace("latmap", '"$LATMAP"');
    const options = { cwd: process.env.PAGES, encoding: "utf8" };
    assert.match(execFileSync("sh", ["-c", `${command} -f text`], options), /parse_v2/);
  }));

test("the marks follow a zoom, and a selection is told by the clock", () =>
  withPage("week", async (page) => {
    await goTo(page, "#window=345600-432000&time=360000-367200");
    await drawn(page);
    assert.deepEqual(await page.locator("#annotations button").allTextContents(), ["restart"]);
    assert.match(await textOf(page, "#selected"), /Fri 03-06 04:00:00 to Fri 03-06 06:00:00/);
  }));
