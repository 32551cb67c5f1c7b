// A test to hunt with. It injects nothing, and passes for as long as no character is cut in two.

import { expect, test } from "sse-chaos/playwright";

test("the answer has no broken characters", async ({ page, chaos: _ }) => {
  await page.goto("/chat?bug=decode-each-chunk");
  await page.getByTestId("prompt").fill("Hello");
  await page.getByTestId("send").click();
  await expect(page.getByTestId("status")).toHaveAttribute("data-state", "complete");
  expect(await page.getByTestId("answer").textContent()).not.toContain("\uFFFD");
});
