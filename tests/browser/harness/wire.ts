// The `test` of the wire specs. In the project named firefox, `page` is Puppeteer's page in Firefox,
// so those specs use only what the two kinds of page have in common.

import type { Page } from "@playwright/test";
import type { Browser } from "puppeteer-core";
import { test as base } from "sse-chaos/playwright";
import { launchFirefox } from "./firefox.js";

export { expect } from "@playwright/test";

export const test = base.extend<object, { firefox: Browser | undefined }>({
  firefox: [
    async ({}, use, { project }) => {
      const browser = project.name === "firefox" ? await launchFirefox() : undefined;
      await use(browser);
      await browser?.close();
    },
    { scope: "worker", timeout: 90_000 },
  ],

  async page({ context, firefox, chaos, baseURL }, use) {
    // A context for each test, so that no test inherits another's connections.
    const own = await firefox?.createBrowserContext();
    const page = await (own ?? context).newPage();
    if (own) await own.setCookie({ name: "sse_chaos_scope", value: chaos.id, domain: "127.0.0.1" });
    await page.goto(`${baseURL}/chat`);
    await use(page as Page);
    await own?.close();
  },
});
