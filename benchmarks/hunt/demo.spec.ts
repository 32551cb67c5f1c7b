// One test with one invariant, which knows nothing of the faults or of the page's bugs.
// DEMO_QUERY chooses the page, as in `bug=ignore-gap`.

import type { Page } from "@playwright/test";
import { type ChaosFixture, expect, test } from "sse-chaos/playwright";

const MOST_RETRIES = 3;
const PATIENCE_MS = 20_000; // the page gives a silent server 15 s

test("the page tells the truth about what has reached it", async ({ page, chaos }) => {
  await page.goto(`/chat?${process.env.DEMO_QUERY ?? ""}`);
  await page.getByTestId("send").click();

  for (let retries = 0; ; retries++) {
    const shown = await atRest(page);
    expect(shown).toMatchObject(await truthOf(chaos));
    if (!shown.retry || retries === MOST_RETRIES) break;
    await page.getByTestId("retry-stream").click();
  }
});

/** What the page shows once it has stopped waiting for more. */
async function atRest(page: Page) {
  const status = page.getByTestId("status");
  const resting = status.and(page.locator(':not([data-state=streaming]), :text("gone quiet")'));
  await resting.waitFor({ timeout: PATIENCE_MS });
  return {
    text: await page.getByTestId("answer").textContent(),
    status: await status.textContent(),
    retry: await page.getByTestId("retry-stream").isVisible(),
  };
}

/** The whole answer, called complete, if all of it was delivered. Otherwise a retry, and the server's reason if it gave one. */
async function truthOf(chaos: ChaosFixture) {
  const tokens: string[] = [];
  let total;
  let error = "";
  for (const { id } of await chaos.requests({ urlPattern: "/chat/stream" })) {
    error = "";
    for (const event of eventsIn(new TextDecoder().decode(await chaos.delivered(id)))) {
      if (event.name === "token") tokens[event.id - 1] = event.data.text;
      if (event.name === "done") total = event.data.tokens;
      if (event.name === "error") error = event.data.error.message;
    }
  }
  if (Object.keys(tokens).length === total) return { text: tokens.join(""), status: "Answer complete.", retry: false };
  return { status: expect.stringContaining(error), retry: true };
}

function eventsIn(stream: string) {
  const records = stream.replace(/\r\n?/g, "\n").split("\n\n").slice(0, -1);
  return records.flatMap((record) => {
    const field = (name: string) => Array.from(record.matchAll(RegExp(`^${name}: ?(.*)`, "gm")), (found) => found[1]);
    if (field("data").length === 0) return [];
    return { name: field("event")[0], id: Number(field("id")[0]), data: JSON.parse(field("data").join("\n")) };
  });
}
