// Compiled, never run: each adapter takes its runner's own objects.

import { mergeTests, test as other } from "@playwright/test";
import type { Browser, Page } from "puppeteer-core";
import { test } from "sse-chaos/playwright";
import * as forPuppeteer from "sse-chaos/puppeteer";
import * as forWebdriverio from "sse-chaos/webdriverio";

test.use({ chaosOptions: { strict: false, forward: true } });
mergeTests(test, other)("merges", async ({ chaos }) => {
  await chaos.inject("split-utf8", { route: "**/api/**" });
  // @ts-expect-error: the fixture is typed
  await chaos.inject({ rules: 1 });
});

export async function types(page: Page, browser: WebdriverIO.Browser): Promise<boolean> {
  await forPuppeteer.injectChaos(page, {}, { token: "t", strict: false });
  await forWebdriverio.injectChaos(browser, {});
  // @ts-expect-error: a page is not a browser
  await forWebdriverio.injectChaos(page, {});
  return (await browser.getChaosLog()).some((entry) => entry.applied);
}

export const forwardPage = (browser: Browser): Promise<Page> =>
  forPuppeteer.newForwardPage(browser);
