// 100 tests of the demo. Three meet a stream, and two of those the same one.

import { type Page, expect, test } from "@playwright/test";

async function ask(page: Page, query: string) {
  await page.goto(`/chat?${query}`);
  await page.getByRole("textbox").fill("How do streams break?");
  await page.getByRole("button", { name: "Send" }).click();
  await expect(page.getByTestId("answer")).toContainText("This is the last line.", { timeout: 30_000 });
}

for (let n = 0; n < 97; n++) {
  test(`the prompt takes text ${n}`, async ({ page }) => {
    await page.goto("/chat");
    await page.getByRole("textbox").fill(`Question ${n}`);
    await expect(page.getByRole("textbox")).toHaveValue(`Question ${n}`);
  });
}

test("answers twice over fetch", async ({ page }) => {
  await ask(page, "transport=fetch");
  await ask(page, "transport=fetch");
});

test("answers over fetch", ({ page }) => ask(page, "transport=fetch"));

test("answers over EventSource", ({ page }) => ask(page, "bug=any-end-is-success"));
