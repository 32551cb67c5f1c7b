// What the inspector says of a scope stays true, and in view, as a user mends a profile.

import { expect, type Locator } from "@playwright/test";
import { startProxy } from "./harness/proxy.js";
import { test, token } from "./inspector/bench";
import { playShowcase } from "./inspector/showcase.js";

const SIZES = [
  { width: 960, height: 720 },
  { width: 1280, height: 720 },
];

const isCut = (box: Locator) => box.evaluate(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth);

test("a mended rule's problem goes, though the report keeps it", async ({ bench, page }) => {
  await bench.put({ fault: "drop", eventType: "tokn" });
  await bench.play(token(1));
  await bench.show();
  await expect(page.locator("#audit")).toContainText("never matched");
  await bench.put({ fault: "drop", eventType: "token" });
  await bench.play(token(1));
  await expect(page.locator(".entry")).toHaveCount(2);
  await expect(page.locator("#audit")).toBeHidden();
  await bench.showReport();
  await expect(page.locator("#audit")).toContainText("of an earlier profile");
});

test("Start afresh forgets all but the profile", async ({ bench, page }) => {
  await bench.put({ fault: "drop", eventType: "tokn" }, { fault: "duplicate" });
  await bench.play(token(1));
  await bench.show();
  await expect(page.locator("#audit")).toBeVisible();
  await bench.button("Start afresh").click();
  await expect(page.locator(".entry")).toHaveCount(0);
  await expect(page.locator("#audit")).toBeHidden();
  await bench.play(token(1));
  await expect(page.locator(".entry")).toHaveText([/1 in, 2 out.*duplicate$/]);
});

test("a stalled stream counts the events that wait", async ({ bench, page }) => {
  await bench.put({ fault: "stall", onNth: 4 });
  (await bench.open()).send(Array.from({ length: 74 }, (_, n) => token(n)).join(""));
  await bench.show();
  await expect(page.locator("#facts")).toContainText("74 events in, 3 out");
  await expect(page.locator(".entry .facts")).toHaveText("stalled2003 out");
});

test("a finding on conduct leads to its requests", async ({ bench, page }) => {
  await bench.put({ fault: "respond", status: 429, forMs: 60_000 });
  for (const count of ["0", "1"])
    await fetch(`${bench.url}/chat`, { headers: { "X-Chaos-Scope": bench.scope, "X-Stainless-Retry-Count": count } });
  for (const view of ["show", "showReport"] as const) {
    await bench[view]();
    await expect(page.locator("#findings li")).toHaveText([/^early_retry GET \/chat came back/]);
    await bench.button("Show request 1").click();
    await expect(page.locator("#bytes")).toContainText("x-stainless-retry-count: 0");
  }
});

for (const size of SIZES) {
  test(`at ${size.width} px, a request's counts and a split's cut are in view`, async ({ bench, page }) => {
    await playShowcase(bench.url, bench.scope);
    await page.setViewportSize(size);
    for (const view of ["show", "showReport"] as const) {
      await bench[view]();
      await page.locator(".label[data-fault=split]").click();
      const cut = page.locator("#bytes .cut").first();
      await expect(cut).toBeInViewport({ ratio: 1 });
      await expect(cut.locator("+ pre")).toBeInViewport({ ratio: 0.5 });
      for (const facts of await page.locator(".entry .facts").all()) expect.soft(await isCut(facts)).toBe(false);
    }
  });
}

test("the demo chat is one click away while a stream is on show", async ({ page }) => {
  const proxy = await startProxy("demo");
  try {
    await fetch(`${proxy.url}/chat/stream?prompt=hi`);
    await page.goto(`${proxy.url}/__chaos/`);
    await expect(page.locator("#lanes")).toBeVisible();
    await expect(page.getByRole("link", { name: "demo chat" })).toHaveAttribute("href", `${proxy.url}/chat`);
  } finally {
    await page.goto("about:blank");
    await proxy.stop();
  }
});
