// Runs `use` on a tab of Chromium, or of the Firefox that $FIREFOX names.
import { chromium, firefox } from "playwright-core";

export async function withTab(viewport, use) {
  const browser = await (process.env.FIREFOX
    ? firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX })
    : chromium.launch({
        executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
        chromiumSandbox: process.getuid() !== 0,
        args: ["--disable-background-networking"],
      }));
  try {
    await use(await browser.newPage({ viewport }));
  } finally {
    await browser.close();
  }
}
