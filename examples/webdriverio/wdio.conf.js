import { browser } from "@wdio/globals";
import { registerChaosCommands } from "sse-chaos/webdriverio";

const args = [
  "--headless",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];

export const config = {
  // The proxy stands in front of the whole app.
  baseUrl: process.env.SSE_CHAOS_URL ?? "http://127.0.0.1:8080",
  specs: ["./*.e2e.js"],
  framework: "mocha",
  mochaOpts: { timeout: 60_000 },
  reporters: ["spec"],
  logLevel: "warn",
  capabilities: [
    {
      browserName: "chrome",
      // Where these two are unset, WebdriverIO finds or downloads its own.
      "goog:chromeOptions": { binary: process.env.CHROMIUM, args },
      "wdio:chromedriverOptions": { binary: process.env.CHROMEDRIVER },
    },
  ],

  before: () => registerChaosCommands(browser),
  // The session outlives the test, and so would its faults.
  afterTest: () => browser.removeChaos(),
};
