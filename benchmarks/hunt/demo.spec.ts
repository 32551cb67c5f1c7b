// The demo's happy path, which knows nothing of sse-chaos or of the page's bugs.
// DEMO_QUERY chooses the page, as in `bug=ignore-gap`.

import { expect, test } from "@playwright/test";

test("the answer shows", async ({ page }) => {
  await page.goto(`/chat?${process.env.DEMO_QUERY ?? ""}`);
  await page.getByRole("textbox").fill("How do streams break?");
  await page.getByRole("button", { name: "Send" }).click();
  await expect(page.getByTestId("answer")).toContainText("This is the last line.");
});
