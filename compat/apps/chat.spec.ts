// The happy path of any chat page. It knows nothing of sse-chaos.

import { expect, test } from "@playwright/test";

test("the answer shows", async ({ page }) => {
  await page.goto("/");
  await page.getByRole("textbox").fill("Can I delete the folder?");
  await expect(page.locator("#chat-submit:disabled")).toHaveCount(0); // Chainlit connects late
  await page.getByRole("textbox").press("Enter");
  await expect(page.getByText("the backup has finished.")).toBeVisible();
});
