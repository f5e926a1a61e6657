// One Chromium for all the tests of a file.
import { after, before } from "node:test";

import { chromium } from "playwright-core";

export let browser;

before(async () => {
  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    chromiumSandbox: process.getuid() !== 0,
    args: ["--disable-background-networking"],
  });
});
after(() => browser?.close());
