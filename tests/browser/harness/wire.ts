// The `test` of the wire specs. In the project named firefox, `page` is Puppeteer's page in Firefox,
// and in webkit it is a WebDriver session, so those specs use only `evaluate` and `click`.

import type { Page } from "@playwright/test";
import type { Browser } from "puppeteer-core";
import { test as base } from "sse-chaos/playwright";
import { launchFirefox } from "./firefox.js";
import { launchWebKit } from "./webkit.js";

export { expect } from "@playwright/test";

type Browsers = { firefox?: Browser; webkit?: Awaited<ReturnType<typeof launchWebKit>> };

export const test = base.extend<object, Browsers>({
  firefox: [
    async ({}, use, { project }) => {
      const browser = project.name === "firefox" ? await launchFirefox() : undefined;
      await use(browser);
      await browser?.close();
    },
    { scope: "worker", timeout: 90_000 },
  ],

  webkit: [
    async ({}, use, { project }) => {
      const page = project.name === "webkit" ? await launchWebKit() : undefined;
      await use(page);
      await page?.close();
    },
    { scope: "worker", timeout: 90_000 },
  ],

  async page({ context, firefox, webkit, chaos, baseURL }, use) {
    if (webkit) {
      // It has one context, so each test gets its own connections from a port of its own.
      await chaos.inject({ rules: [] });
      await webkit.goto(`${new URL(baseURL!).protocol}//${new URL(await chaos.origin()).host}/chat`);
      await use(webkit as unknown as Page);
      await webkit.goto("about:blank");
      return;
    }
    // A context for each test, so that no test inherits another's connections.
    const own = await firefox?.createBrowserContext();
    const page = await (own ?? context).newPage();
    if (own) await own.setCookie({ name: "sse_chaos_scope", value: chaos.id, domain: "127.0.0.1" });
    await page.goto(`${baseURL}/chat`);
    await use(page as Page);
    await own?.close();
  },
});
