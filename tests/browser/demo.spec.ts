// The demo page: each of its bugs is caught by a ready profile under which the correct page is right.

import type { Page } from "@playwright/test";
import { expect, test } from "sse-chaos/playwright";
import { BUGS } from "../../sse_chaos/demo/static/switches.js";

type BugName = keyof typeof BUGS;
type Seen = Awaited<ReturnType<typeof look>>;

const TRANSPORTS = ["eventsource", "fetch"];
const FIVE_TOKENS = "Voilà — an answer 🌊";
let whole: Seen;

test.beforeAll(async () => {
  const stream = await (await fetch(`${process.env.SSE_CHAOS_URL}/chat/stream`)).text();
  const tokens = [...stream.matchAll(/^event: token\ndata: (.*)$/gm)];
  const text = tokens.map(([, data]) => JSON.parse(data).text).join("");
  whole = { state: "complete", message: "Answer complete.", text, retry: false };
});

async function ask(page: Page, query: string, path = "/chat") {
  await page.goto(`${path}?${query}`);
  await page.getByRole("textbox").fill("Hello");
  await page.getByRole("button", { name: "Send" }).click();
}

async function look(page: Page) {
  const status = page.getByTestId("status");
  return {
    state: await status.getAttribute("data-state"),
    message: await status.textContent(),
    text: await page.getByTestId("answer").textContent(),
    retry: await page.getByTestId("retry-stream").isVisible(),
  };
}

async function atTheEnd(page: Page) {
  await expect(page.getByTestId("status")).toHaveAttribute("data-state", /complete|interrupted|failed/);
  await expect(page.getByTestId("streaming-indicator")).toHaveCount(0);
  return look(page);
}

async function afterRetry(page: Page) {
  await atTheEnd(page);
  await page.getByTestId("retry-stream").click();
  return atTheEnd(page);
}

async function afterAMinuteOfSilence(page: Page) {
  await expect(page.getByTestId("answer")).toHaveText(FIVE_TOKENS);
  await page.clock.fastForward(60_000);
  return look(page);
}

/** How to watch the page, what the correct page shows (by default the whole answer), and the bug's symptom. */
const CASES: Record<BugName, { watch?: typeof look; right?: object; wrong: () => object }> = {
  "decode-each-chunk": { wrong: () => ({ state: "complete", text: expect.stringContaining("\uFFFD") }) },
  "parse-half-record": { wrong: () => ({ state: "interrupted" }) },
  "crlf-as-two-lines": { wrong: () => ({ state: "interrupted" }) },
  "lose-tokens-with-done": {
    wrong: () => ({ state: "complete", text: expect.not.stringContaining("last line") }),
  },
  "fail-after-done": { wrong: () => ({ state: "interrupted", text: whole.text }) },
  "any-end-is-success": {
    right: { state: "interrupted", text: FIVE_TOKENS, retry: true },
    wrong: () => ({ state: "complete", text: FIVE_TOKENS, retry: false }),
  },
  "ignore-gap": {
    right: { state: "interrupted", message: "Part of the answer is missing.", retry: true },
    wrong: () => ({ state: "complete", text: expect.not.stringContaining(whole.text!), retry: false }),
  },
  "ignore-error-event": {
    right: { state: "failed", message: expect.stringMatching(/overloaded/i), text: FIVE_TOKENS, retry: true },
    wrong: () => ({ message: "The stream ended before the answer did." }),
  },
  "show-replay-twice": { watch: afterRetry, wrong: () => ({ text: FIVE_TOKENS + whole.text }) },
  "lose-text-on-resume": {
    watch: afterRetry,
    wrong: () => ({ state: "complete", text: whole.text!.slice(FIVE_TOKENS.length) }),
  },
  "wait-forever": {
    watch: afterAMinuteOfSilence,
    right: { state: "streaming", retry: true },
    wrong: () => ({ state: "streaming", retry: false }),
  },
};

for (const bug of Object.keys(BUGS) as BugName[]) {
  const { profile, fetchOnly } = BUGS[bug];
  const { watch = atTheEnd, right, wrong } = CASES[bug];

  test.describe(bug, () => {
    test.beforeEach(({ page }) => page.clock.install());

    test("hides while there is no fault", async ({ page, chaos }) => {
      // Keeps the last token and `done` in separate reads, however busy the machine is.
      await chaos.inject({ rules: [{ fault: "stall", eventType: "done" }] });
      await ask(page, `bug=${bug}`);
      await expect(page.getByTestId("answer")).toHaveText(whole.text!);
      await chaos.release();
      expect(await atTheEnd(page)).toEqual(whole);
    });

    test(`is caught by ${profile}`, async ({ page, chaos }) => {
      await chaos.inject(profile);
      await ask(page, `bug=${bug}`);
      expect(await watch(page)).toMatchObject(wrong());
    });

    for (const transport of fetchOnly ? ["fetch"] : TRANSPORTS) {
      test(`the correct page is right under ${profile} over ${transport}`, async ({ page, chaos }) => {
        await chaos.inject(profile);
        await ask(page, `transport=${transport}`);
        expect(await watch(page)).toMatchObject({ ...(right ?? whole) });
        expect((await chaos.log()).some((entry) => entry.applied)).toBe(true);
      });
    }
  });
}

for (const transport of TRANSPORTS) {
  test.describe(`over ${transport}`, () => {
    test("the indicator shows before any response, and retry from the first gap on", async ({ page, chaos }) => {
      await chaos.inject({
        rules: [
          { fault: "hang", urlPattern: "/chat/stream" },
          { fault: "drop", onNth: 2 },
          { fault: "stall", onNth: 4 },
        ],
      });
      await ask(page, `transport=${transport}`);
      await expect(page.getByTestId("streaming-indicator")).toBeVisible();
      await expect(page.getByTestId("retry-stream")).toHaveCount(0);

      await chaos.release({ rule: "hang-1" });
      await expect(page.getByTestId("retry-stream")).toBeVisible();
      await expect(page.getByTestId("streaming-indicator")).toBeVisible();
      await expect(page.getByRole("button", { name: /send/i })).toHaveCount(1);

      await chaos.release({ rule: "stall-1" });
      expect(await atTheEnd(page)).toMatchObject({ state: "interrupted", retry: true });
    });

    for (const profile of ["bad-json", "cut-record"]) {
      test(`retry mends the answer after ${profile}`, async ({ page, chaos }) => {
        await chaos.inject(profile);
        await ask(page, `transport=${transport}`);
        expect(await afterRetry(page)).toEqual(whole);
      });
    }

    test("repeats, a token behind done and other spellings do no harm", async ({ page, chaos }) => {
      await chaos.inject({
        rules: [
          { fault: "duplicate", everyNth: 3 },
          { fault: "reorder", dataContains: "✅" },
          { fault: "reframe", newline: "cr", bom: true, noSpace: true, multiline: true, unknownField: true },
        ],
      });
      await ask(page, `transport=${transport}`);
      expect(await atTheEnd(page)).toEqual(whole);
    });

    test("api names another origin, and resuming works there", async ({ page, chaos, baseURL }) => {
      await chaos.inject("early-end");
      await ask(page, `transport=${transport}&api=${chaos.url}`, `${baseURL!.replace("127.0.0.1", "localhost")}/chat`);
      const resumed = page.waitForRequest((request) => request.url().startsWith(`${chaos.url}/chat/stream`));
      expect(await afterRetry(page)).toEqual(whole);
      await resumed;
    });

    test("an error status offers a retry", async ({ page, chaos }) => {
      await chaos.inject({ rules: [{ fault: "respond", urlPattern: "/chat/stream", status: 503 }] });
      await ask(page, `transport=${transport}`);
      expect(await atTheEnd(page)).toMatchObject({ state: "interrupted", text: "", retry: true });
    });
  });
}

test("a new prompt releases the stream before it", async ({ page, chaos }) => {
  await chaos.inject("silent-stall");
  await ask(page, "");
  await chaos.waitFor("sse:stall");
  await page.getByTestId("prompt").press("Enter");
  expect(await atTheEnd(page)).toEqual(whole);
  expect((await chaos.requests({ urlPattern: "/chat/stream" }))[0].endedBy).toBe("client");
});

test("the page works below a scope's path prefix", async ({ page, chaos }) => {
  const streamed = page.waitForRequest((request) => request.url().startsWith(`${chaos.url}/chat/stream`));
  await ask(page, "", `${chaos.url}/`);
  await streamed;
  expect(await atTheEnd(page)).toEqual(whole);
});

test("markup in a token or an error stays text", async ({ page, chaos }) => {
  const markup = "<img src=x>";
  const events = [
    { event: "token", id: "1", data: { text: markup } },
    { event: "error", data: markup },
  ];
  await chaos.inject({ fixtures: [{ urlPattern: "/chat/stream", events }] });
  await ask(page, "");
  expect(await atTheEnd(page)).toMatchObject({ text: markup, message: expect.stringContaining(markup) });
});

test("a switch that cannot be followed is explained, and nothing can be sent", async ({ page }) => {
  for (const [query, notice] of [
    ["bug=<b>typo</b>", 'no bug "<b>typo</b>"'],
    ["transport=pigeon", 'no transport "pigeon"'],
    ["bug=decode-each-chunk&transport=eventsource", "needs transport=fetch"],
    ["api=localhost:1", "http or https URL"],
  ]) {
    await page.goto(`/chat?${query}`);
    await expect(page.getByTestId("notice")).toContainText(notice);
    await expect(page.getByTestId("send")).toBeDisabled();
  }
});

test("the menus set the switches, and the one just changed wins", async ({ page }) => {
  await page.goto("/chat");
  await page.getByLabel("Bug").selectOption("decode-each-chunk");
  await expect(page.getByTestId("notice")).toContainText("split-utf8");
  await expect(page.getByLabel("Transport")).toHaveValue("fetch");
  await page.getByLabel("Transport").selectOption("eventsource");
  await expect(page).toHaveURL(/\/chat\?transport=eventsource$/);
});

test("the arrow keys go through the Bug menu with no reload", async ({ page }) => {
  await page.goto("/chat");
  await page.getByTestId("send").evaluate((send) => (send.title = "the first page"));
  await page.getByLabel("Bug").focus();
  for (const bug of ["decode-each-chunk", "parse-half-record", "crlf-as-two-lines"]) {
    await page.keyboard.press("ArrowDown");
    await expect(page).toHaveURL(new RegExp(`bug=${bug}`));
  }
  await expect(page.getByTestId("notice")).toContainText("split-crlf");
  await expect(page.getByTestId("send")).toHaveAttribute("title", "the first page");
});

test("the menus match the address after Back", async ({ page }) => {
  await page.goto("/chat");
  await page.getByLabel("Bug").selectOption("decode-each-chunk");
  await expect(page.getByTestId("notice")).toBeVisible();
  await page.goBack();
  await expect(page.getByTestId("send")).toBeEnabled();
  await expect(page.getByLabel("Bug")).toHaveValue("");
  await expect(page.getByLabel("Transport")).toHaveValue("eventsource");

  // Playwright turns the back-forward cache off, so this does what a return from it does.
  await page.getByLabel("Bug").evaluate((menu: HTMLSelectElement) => {
    menu.value = "ignore-gap";
    dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true }));
  });
  await expect(page.getByLabel("Bug")).toHaveValue("");
});

test("a double click on Send asks the question once", async ({ page }) => {
  await page.goto("/chat");
  await page.getByRole("textbox").fill("Hello");
  await page.getByTestId("send").dblclick();
  await expect(page.locator(".question")).toHaveText(["Hello"]);
});
