// Chromium's own EventSource, and a test that presses Retry, before the judge of conduct.

import { expect, test } from "sse-chaos/playwright";

const events = [
  ...[1, 2, 3, 4].map((id) => ({ id: String(id), data: `word ${id}`, ...(id === 1 && { retry: 20 }) })),
  { id: "5", data: "[DONE]" },
];
const feed = { urlPattern: "/feed" };

/** Reads until so many answers have ended, and only then closes. */
const read = (answers: number) =>
  new Promise<void>((resolve) => {
    const source = new EventSource("/feed");
    source.onmessage = ({ data }) => {
      if (data === "[DONE]" && --answers === 0) resolve(source.close());
    };
  });

test("EventSource resumes through any break with no finding", async ({ page, chaos }) => {
  await chaos.inject({
    fixtures: [{ ...feed, events, onReconnect: "last-event-id" }],
    rules: [
      { fault: "truncate", ...feed, attempt: 1, onNth: 3, keep: 12 },
      { fault: "close", ...feed, attempt: [2, 3, 4, 5, 6], onNth: 1, when: "before" },
      { fault: "close", ...feed, attempt: 7, onNth: 2, when: "before", end: "reset" },
    ],
  });
  await page.goto("/chat");
  await page.evaluate(read, 1);
  expect(await chaos.requests(feed)).toHaveLength(8);
  expect((await chaos.conduct()).findings).toEqual([]);
});

test("an EventSource that nobody closes is caught", async ({ page, chaos }) => {
  await chaos.inject({ fixtures: [{ ...feed, events }] });
  await page.goto("/chat");
  await page.evaluate(read, 2);
  await expect(chaos.assertConduct()).rejects.toThrow("restart_after_done");
});

test("a test that presses Retry as fast as it can is not at fault", async ({ page, chaos }) => {
  await chaos.inject({ rules: [{ fault: "respond", urlPattern: "/chat/stream", status: 429, forMs: 60_000 }] });
  await page.goto("/chat?transport=fetch");
  await page.getByTestId("send").click();
  for (let presses = 0; presses < 3; presses++) await page.getByRole("button", { name: "Retry" }).click();
  await chaos.waitFor({ type: "http:respond", count: 4 });
  expect((await chaos.conduct()).findings).toEqual([]);
});

test("a page that retries by itself is caught", async ({ page, chaos }) => {
  await chaos.inject({ rules: [{ fault: "respond", ...feed, status: 429, forMs: 60_000 }] });
  await page.goto("/chat");
  await page.evaluate(async () => {
    for (let tries = 0; tries < 10; tries++) await fetch("/feed");
  });
  await expect(chaos.assertConduct()).rejects.toThrow("early_retry");
});
