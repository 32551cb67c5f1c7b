// Four workers stream the same URL through one proxy at the same time, two with faults and two
// without.

import fs from "node:fs";
import path from "node:path";
import type { Page } from "@playwright/test";
import { expect, test } from "sse-chaos/playwright";

/** Sends once all four have their profile and their page, so that the streams really overlap. */
async function sendWithTheOthers(page: Page) {
  await page.goto("/chat");
  await page.getByTestId("prompt").fill("How do streams break?");
  const { project, parallelIndex } = test.info();
  const ready = path.join(project.outputDir, "ready");
  fs.mkdirSync(path.join(ready, String(parallelIndex)), { recursive: true });
  await expect
    .poll(() => fs.readdirSync(ready), { intervals: [50], timeout: 90_000 })
    .toHaveLength(4);
  await page.getByTestId("send").click();
}

/** The tokens that each seed drops, which must be the same in every run. */
const DROPPED = {
  7: [2, 5, 7, 14, 21, 34, 39, 42, 47, 48, 58, 64, 72],
  42: [5, 10, 12, 22, 27, 32, 42, 43, 47, 52, 63, 71, 72],
};

for (const [seed, dropped] of Object.entries(DROPPED)) {
  test(`seed ${seed} loses its own tokens`, async ({ page, chaos }) => {
    await chaos.inject({
      seed: Number(seed),
      sse: {
        drops: [{ urlPattern: "/chat/stream", eventType: "token", probability: 0.15 }],
        delays: [{ urlPattern: "/chat/stream", eventType: "token", delayMs: 750, probability: 1 }],
      },
    });
    await sendWithTheOthers(page);

    await expect(page.getByTestId("status")).toHaveAttribute("data-state", "interrupted");
    await expect(page.getByTestId("retry-stream")).toBeVisible();
    const drops = await chaos.log({ type: "sse:drop" });
    expect(drops.map(({ detail }) => detail.nth)).toEqual(dropped);
    expect(await chaos.requests({ urlPattern: "/chat/stream" })).toHaveLength(1);
  });

  test(`the neighbour of seed ${seed} has no faults`, async ({ page, chaos }) => {
    await sendWithTheOthers(page);

    await expect(page.getByTestId("status")).toHaveAttribute("data-state", "complete");
    expect(await chaos.log()).toEqual([]);
    expect(await chaos.requests({ urlPattern: "/chat/stream" })).toHaveLength(1);
  });
}
