import { expect, test } from "@playwright/test";

test("the answer shows", async ({ page }) => {
  await page.goto("/");
  await page.getByRole("textbox").fill("Can I delete the folder?");
  await page.getByRole("button", { name: "Send" }).click();
  await expect(page.getByText("Sí, you can delete that folder, but only once the backup has finished.")).toBeVisible();
});
