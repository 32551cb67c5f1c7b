// Most of these fail on purpose. fixture.test.js runs them and reads the report.

import { type Page, test as plain } from "@playwright/test";
import { expect, getChaosScope, injectChaos, removeChaos, test } from "sse-chaos/playwright";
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
  await chaos.inject(TYPO, { strict: false });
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
  test.use({ chaosOptions: { strict: false } });
  test("opts out for a group", async ({ chaos }) => {
    await chaos.inject(TYPO);
  });
});

test.describe(() => {
  test.use({ chaosOptions: { url: process.env.ABSENT_URL } });
  test("has no proxy", async ({ chaos }) => {
    await chaos.inject({});
  });
  test("needs no proxy", async ({ page }) => {
    await page.goto(`${process.env.SSE_CHAOS_URL}/chat`);
    await expect(page.getByTestId("send")).toBeVisible();
  });
});

test("is strict", async ({ page, chaos }) => {
  const login = {
    fault: "headers",
    requestHeaders: { Authorization: process.env.SECRET! },
  } as const;
  const { fixtures, rules } = lettersWithout(20);
  await chaos.inject({ fixtures, rules: [...rules, login] });
  await read(page);
});

test("is strict and resets", async ({ chaos }) => {
  await chaos.inject(TYPO);
  await chaos.reset();
});

for (const [onNth, fails] of [
  [2, true],
  [20, true],
  [20, false],
] as const) {
  test(`expects to fail: ${onNth}, ${fails}`, async ({ chaos }) => {
    test.fail();
    await chaos.inject(lettersWithout(onNth));
    await (await fetch(`${chaos.url}/letters`)).text();
    expect(fails).toBe(false);
  });
}

test("takes steps", async ({ chaos }) => {
  await chaos.inject({ ...lettersWithout(1), rules: [{ fault: "stall" }] });
  const response = await fetch(`${chaos.url}/letters`);
  await chaos.waitFor("sse:stall");
  await chaos.step();
  await chaos.release({ events: 1 });
  await chaos.trigger({ fault: "close" });
  await response.text();
  await chaos.reset();
});

test.describe(() => {
  test.use({ chaosOptions: { allowUnmatched: true } as object });
  test("has an unknown option", ({ chaos }) => chaos.remove());
});

plain("plain: passes", async ({ page }) => {
  await injectChaos(page, lettersWithout(2));
  await read(page);
});

plain("plain: never removes", async ({ page }) => {
  await injectChaos(page, lettersWithout(20));
  await read(page);
});

plain("plain: resets and removes", async ({ page }) => {
  await injectChaos(page, lettersWithout(20));
  await getChaosScope(page).reset();
  await removeChaos(page);
});

plain("plain: closes itself", async ({ page }) => {
  const opening = page.waitForEvent("popup");
  await page.evaluate(() => void window.open());
  const popup = await opening;
  await injectChaos(popup, lettersWithout(20));
  await Promise.all([popup.waitForEvent("close"), popup.evaluate("setTimeout(close)")]);
});

plain("plain: opts out", ({ page }) => injectChaos(page, TYPO, { strict: false }));

test.describe(() => {
  test.use({ chaosOptions: { forward: true } });
  test("cannot forward", async ({ chaos }) => {
    await chaos.inject({});
  });
});
