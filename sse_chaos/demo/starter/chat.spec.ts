import { expect, test } from "sse-chaos/playwright";

test("does not take an early end for success", async ({ page, chaos }) => {
  await chaos.inject({ rules: [{ fault: "close", eventType: "token", onNth: 10 }] });

  // This page has a bug, so the test fails. The page at "/chat" passes.
  await page.goto("/chat?bug=any-end-is-success");
  await page.getByTestId("prompt").fill("How do streams break?");
  await page.getByTestId("send").click();

  await chaos.waitFor("sse:close");
  await expect(page.getByTestId("status")).toHaveAttribute("data-state", "interrupted");
});
