// Most of these fail on purpose. fixture.test.js runs them and reads the report.

import type { Page } from "@playwright/test";
import { expect, test } from "sse-chaos/playwright";
import { lettersWithout, readInPage } from "../../browser/harness/site.js";

const TYPO = { ...lettersWithout(1), rules: [{ fault: "drop", eventType: "tokn" }] };

async function read(page: Page) {
  await page.goto("/chat");
  return page.evaluate(readInPage, "/letters");
}

test("fails by itself", async ({ page, chaos }) => {
  await chaos.inject({ ...lettersWithout(2), seed: 77 });
  expect(await read(page)).toContain("data: b");
});

test("passes", async ({ page, chaos }) => {
  await chaos.inject(lettersWithout(2));
  await read(page);
});

test("matches nothing", async ({ page, chaos }) => {
  await chaos.inject(TYPO);
  await read(page);
});

test("matches nothing and fails by itself", async ({ page, chaos }) => {
  await chaos.inject(TYPO);
  expect(await read(page)).not.toContain("data: a");
});

test("opts out for one profile", async ({ chaos }) => {
  await chaos.inject(TYPO, { allowUnmatched: true });
});

test("routes https", async ({ page, chaos, baseURL }) => {
  await chaos.inject({}, { route: "**/letters" });
  await page.goto("/chat");
  await page.evaluate(readInPage, `${baseURL?.replace("http", "https")}/letters`).catch(() => {});
  await page.waitForEvent("close");
});

test("skips", async ({ chaos }) => {
  await chaos.inject(TYPO);
  test.skip();
});

test.describe(() => {
  test.use({ chaosOptions: { allowUnmatched: true } });
  test("opts out for a group", async ({ chaos }) => {
    await chaos.inject(TYPO);
  });
});

test.describe(() => {
  test.use({ chaosOptions: { url: process.env.ABSENT_URL } });
  test("has no proxy", async ({ chaos }) => {
    await chaos.inject({});
  });
});
