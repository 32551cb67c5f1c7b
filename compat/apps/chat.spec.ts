// The happy path of any chat page. It knows nothing of sse-chaos.

import { expect, test } from "@playwright/test";

test("the answer shows", async ({ page }) => {
  await page.goto("/");
  await page.getByRole("textbox").fill("Can I delete the folder?");
  // Chainlit drops a question that comes while it connects.
  const submit = page.locator("#chat-submit");
  if (await submit.count()) {
    await page.waitForLoadState("networkidle");
    await expect(submit).toBeEnabled();
  }
  await page.getByRole("textbox").press("Enter");
  await expect(page.getByText("the backup has finished.")).toBeVisible();
});
