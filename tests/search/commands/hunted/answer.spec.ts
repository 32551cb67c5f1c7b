// A test to hunt with. It injects nothing, and passes for as long as no token goes missing.

import { expect, test } from "sse-chaos/playwright";

test("the answer is whole, or a retry is offered", async ({ page, chaos: _ }) => {
  await page.goto("/chat?bug=ignore-gap");
  await page.getByTestId("prompt").fill("Hello");
  await page.getByTestId("send").click();
  await expect(page.getByTestId("status")).toHaveAttribute("data-state", /complete|interrupted/);
  if (await page.getByTestId("retry-stream").isVisible()) return;
  const answer = await page.getByTestId("answer").textContent();
  expect(answer?.trim().split(" ")).toHaveLength(73);
});
