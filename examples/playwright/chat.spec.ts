import { expect, test } from "@playwright/test";
import { getChaosLog, injectChaos } from "sse-chaos/playwright";

test("offers a retry when tokens go missing", async ({ page }) => {
  await injectChaos(page, {
    seed: 42,
    sse: {
      drops: [{ urlPattern: "/chat/stream", eventType: "token", probability: 0.15 }],
      delays: [{ urlPattern: "/chat/stream", eventType: "token", delayMs: 750, probability: 1 }],
    },
  });

  await page.goto("/chat");
  await page.getByTestId("prompt").fill("How do streams break?");
  await page.getByRole("button", { name: "Send" }).click();

  await expect(page.getByTestId("streaming-indicator")).toBeVisible();
  await expect(page.getByTestId("retry-stream")).toBeVisible();
  const log = await getChaosLog(page);
  expect(log.some((entry) => entry.type === "sse:drop" && entry.applied)).toBe(true);
});
