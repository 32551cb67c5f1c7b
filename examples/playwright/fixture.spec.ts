import { expect, test } from "sse-chaos/playwright";

test.beforeEach(async ({ page }) => {
  await page.goto("/chat?transport=fetch");
  await page.getByTestId("prompt").fill("How do streams break?");
});

test("does not take an early end for success", async ({ page, chaos }) => {
  await chaos.inject({ rules: [{ fault: "close", eventType: "token", onNth: 10 }] });
  await page.getByTestId("send").click();

  await chaos.waitFor("sse:close");
  await expect(page.getByTestId("retry-stream")).toBeVisible();
});

test("keeps the text so far when the connection breaks", async ({ page, chaos }) => {
  await chaos.inject({ rules: [{ fault: "stall", eventType: "token", onNth: 1 }] });
  await page.getByTestId("send").click();

  await chaos.step(1);
  await expect(page.getByTestId("answer")).not.toBeEmpty();
  const firstWord = await page.getByTestId("answer").innerText();

  await chaos.trigger({ fault: "close", end: "reset" });
  await expect(page.getByTestId("retry-stream")).toBeVisible();
  await expect(page.getByTestId("answer")).toHaveText(firstWord);
});
