// The inspector at the widths that it gets: a phone, half a screen, a small laptop and a whole screen.

import { expect, type Locator, type Page } from "@playwright/test";
import { test } from "./inspector/bench";
import { playCrowd } from "./inspector/showcase.js";

const WIDTHS = [400, 960, 1024, 1440];

/** How many of a list's rows can be seen whole, and whether it scrolls to the others. */
const room = (rows: Locator) =>
  rows.evaluateAll((all) => {
    const list = all[0].closest(".scrolls")!;
    const { top, bottom } = list.getBoundingClientRect();
    const boxes = all.map((row) => row.getBoundingClientRect());
    return {
      whole: boxes.filter((box) => box.top >= top - 1 && box.bottom <= bottom + 1).length,
      scrolls: list.scrollHeight > list.clientHeight,
    };
  });

const isCut = (cell: Locator) => cell.evaluate(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth);

/** The controls that reach past a side of the window, or the page itself if it scrolls sideways. */
const tooWide = (page: Page) =>
  page
    .locator("html, main, dialog, button, select, input, summary")
    .evaluateAll((all) =>
      all
        .filter((each) => {
          const { left, right } = each.getBoundingClientRect();
          return left < 0 || right > innerWidth || (each.matches("html, main") && each.scrollWidth > each.clientWidth);
        })
        .map((each) => each.id || each.tagName),
    );

test("with 100 requests and 100 rules, each list keeps some rows and scrolls", async ({ bench, page }) => {
  await playCrowd(bench.url, bench.scope);
  for (const view of ["show", "showReport"] as const) {
    await bench[view]();
    await expect(page.locator(".entry")).toHaveCount(100);
    await expect(page.locator("#rules tr")).toHaveCount(100);
    const dropped = bench.rows.filter({ hasText: "dropped" });
    await expect(dropped).toHaveCount(1);
    for (const width of WIDTHS) {
      await test.step(`${view} at ${width} px`, async () => {
        await page.setViewportSize({ width, height: 900 });
        const least = { ".entry": 3, "#rules tr": 5, "[role=option]": 6, "#problems li": 1 };
        for (const [rows, count] of Object.entries(least)) {
          const { whole, scrolls } = await room(page.locator(rows));
          expect(whole, rows).toBeGreaterThanOrEqual(count);
          expect(scrolls, rows).toBe(true);
        }
        expect(await isCut(dropped.locator(".data"))).toBe(false);
        expect(await isCut(dropped.locator(".rule"))).toBe(false);
        expect(await tooWide(page)).toEqual([]);
        if (width > 400)
          for (const part of ["#lanes", "#events", "#bytes", "#audit", ".rules"])
            await expect(page.locator(part)).toBeInViewport({ ratio: 0.99 });
      });
    }
  }
});

test("the empty page and the editor fit 400 px", async ({ bench, page }) => {
  await page.setViewportSize({ width: 400, height: 800 });
  await bench.show();
  await expect(page.locator("#traffic-address")).toBeVisible();
  await bench.button("Edit profile").click();
  await expect(bench.button("Apply")).toBeInViewport({ ratio: 1 });
  expect(await tooWide(page)).toEqual([]);
});
