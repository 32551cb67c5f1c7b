import { expect, test } from "@playwright/test";

test("the whole answer shows, or an error does", async ({ page }) => {
  await page.goto("/");
  await page.getByRole("textbox").fill("Can I delete the folder?");
  await page.getByRole("button", { name: "Send" }).click();
  const wholeAnswer = page.getByText("Sí, you can delete that folder, but only once the backup has finished.");
  await expect(wholeAnswer.or(page.getByRole("alert")).first()).toBeVisible();
});
