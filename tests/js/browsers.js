// The three adapters that drive a real browser from Node, behind one interface.

import { chromium } from "@playwright/test";
import puppeteer from "puppeteer-core";
import * as forPlaywright from "sse-chaos/playwright";
import * as forPuppeteer from "sse-chaos/puppeteer";
import * as forWebdriverio from "sse-chaos/webdriverio";
import { remote } from "webdriverio";
import { CHROMEDRIVER, CHROMIUM, CHROMIUM_ARGS } from "../browser/harness/chromium.js";

const withPages = (launcher, pageOptions) => async () => {
  const browser = await launcher.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
  return {
    close: () => browser.close(),
    async open() {
      const page = await browser.newPage(pageOptions);
      return {
        page,
        goto: (url) => page.goto(url),
        run: (...call) => page.evaluate(...call),
        leave: () => page.close(),
      };
    },
  };
};

const withSession = (classic) => async () => {
  const page = await remote({
    logLevel: "error",
    capabilities: {
      browserName: "chrome",
      "wdio:enforceWebDriverClassic": classic,
      "goog:chromeOptions": { binary: CHROMIUM, args: ["--headless", ...CHROMIUM_ARGS] },
      "wdio:chromedriverOptions": { binary: CHROMEDRIVER },
    },
  });
  // Over BiDi, WebdriverIO 9.0's `execute` does not wait for a promise.
  const run = (script, ...args) => page.executeScript(`return (${script})(...arguments)`, args);
  const tab = { page, goto: (url) => page.url(url), run };
  const leave = () => forWebdriverio.removeChaos(page).then(() => page.url("about:blank"));
  return { close: () => page.deleteSession(), open: async () => ({ ...tab, leave }) };
};

export const RUNNERS = [
  {
    name: "Playwright",
    adapter: forPlaywright,
    launch: withPages(chromium, { userAgent: "Phone/1" }),
    pages: true,
  },
  { name: "Puppeteer", adapter: forPuppeteer, launch: withPages(puppeteer), pages: true },
  {
    name: "WebdriverIO over BiDi",
    adapter: forWebdriverio,
    launch: withSession(false),
    pages: false,
  },
  {
    name: "WebdriverIO over classic WebDriver",
    adapter: forWebdriverio,
    launch: withSession(true),
    pages: false,
  },
];
