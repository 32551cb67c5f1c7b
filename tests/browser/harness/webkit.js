// Debian's WebKitGTK, which speaks only WebDriver and needs a display.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { WEBKIT_DRIVER, XVFB } from "./chromium.js";
import { freePort } from "./proxy.js";

/** Resolves to the browser's one page, with the methods of Playwright's that the wire specs use. */
export async function launchWebKit() {
  const { remote } = await import("webdriverio");
  const display = spawn(XVFB, ["-displayfd", "1", "-nolisten", "tcp"], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const [number] = await once(display.stdout, "data");
  const port = await freePort();
  const driver = spawn(WEBKIT_DRIVER, [`--port=${port}`], {
    env: {
      ...process.env,
      DISPLAY: `:${Number(number)}`,
      GIO_USE_PROXY_RESOLVER: "dummy",
      NO_AT_BRIDGE: "1",
      WEBKIT_DISABLE_COMPOSITING_MODE: "1",
    },
    stdio: "ignore",
  });
  const stop = () => [driver, display].forEach((child) => child.kill());
  process.once("exit", stop);
  const isUp = () => fetch(`http://127.0.0.1:${port}/status`).then(Boolean, () => false);
  while (driver.exitCode === null && !(await isUp())) await sleep(20);

  const session = await remote({
    hostname: "127.0.0.1",
    port,
    logLevel: "error",
    capabilities: { acceptInsecureCerts: true, "wdio:enforceWebDriverClassic": true },
  });
  // WebDriver runs one command at a time, so a script is started and then asked for its result.
  let calls = 0;
  async function evaluate(script, ...args) {
    const slot = `window.call${++calls}`;
    await session.executeScript(
      `Promise.resolve().then(() => (${script})(...arguments)).then(
        (value) => (${slot} = { value }), (error) => (${slot} = { error: String(error) }))`,
      args,
    );
    for (; ; await sleep(20)) {
      const result = await session.executeScript(`return ${slot} && JSON.stringify(${slot})`, []);
      if (!result) continue;
      const { value, error } = JSON.parse(result);
      if (error) throw new Error(error);
      return value;
    }
  }
  return {
    evaluate,
    goto: (url) => session.navigateTo(url),
    click: (selector) => session.$(selector).click(),
    close: () => session.deleteSession().finally(stop),
  };
}
