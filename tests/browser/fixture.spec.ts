// What the chaos fixture tags, and each placement of the proxy.

import { devices, type Page } from "@playwright/test";
import { expect, getChaosLog, injectChaos, removeChaos, test as base } from "sse-chaos/playwright";
import {
  lettersIn,
  lettersWithout,
  readInPage,
  readInSharedWorker,
  readInWorker,
  startServiceWorker,
  startSite,
  startWorker,
} from "./harness/site.js";

const test = base.extend<{ site: string; phone: Page }>({
  phone: async ({ browser }, use) => use(await browser.newPage({ userAgent: "Phone/1" })),
  async site({ baseURL }, use) {
    const site = await startSite(baseURL);
    await use(site.url);
    site.stop();
  },
});

const letters = async (page: Page, origin = "") =>
  lettersIn(await page.evaluate(readInPage, `${origin}/letters`));

const SETTINGS = {
  "the browser's own User-Agent": {},
  "a User-Agent from test.use": { userAgent: devices["Pixel 7"].userAgent },
};

for (const [title, settings] of Object.entries(SETTINGS)) {
  test.describe(title, () => {
    test.use({ ...settings, extraHTTPHeaders: { "x-own": "1" } });

    test("tags a page on another origin, its worker, its frame and its popup", async ({
      page,
      chaos,
      site,
      baseURL,
    }) => {
      await page.goto(site);
      await page.evaluate(startWorker);
      await chaos.inject(lettersWithout(2));
      expect(await letters(page, baseURL)).toBe("ac");
      expect(lettersIn(await page.evaluate(readInWorker, `${baseURL}/letters`))).toBe("ac");

      await page.setContent(`<iframe src="${baseURL}/chat"></iframe>`);
      expect(lettersIn(await page.frames()[1].evaluate(readInPage, "/letters"))).toBe("ac");

      const [popup] = await Promise.all([
        page.waitForEvent("popup"),
        page.evaluate(() => void window.open("/")),
      ]);
      await popup.waitForURL(`${site}/`);
      expect(await letters(popup, baseURL)).toBe("ac");
      expect(await chaos.log()).toHaveLength(4);
    });

    test("tags a shared worker from its first line, and a service worker", async ({
      page,
      chaos,
      site,
      baseURL,
    }) => {
      await chaos.inject(lettersWithout(2));
      await page.goto(site);
      const bodies = await page.evaluate(readInSharedWorker, `${baseURL}/letters`);
      expect(bodies.map(lettersIn)).toEqual(["ac", "ac"]);
      await page.evaluate(startServiceWorker);
      expect(await letters(page, baseURL)).toBe("ac");
    });

    test("tags other contexts, made before or after it, with any User-Agent", async ({
      phone,
      browser,
      chaos,
      site,
      baseURL,
    }) => {
      await chaos.inject(lettersWithout(2));
      for (const page of [
        phone,
        await browser.newPage({ userAgent: "Tablet/1" }),
        await browser.newPage(),
      ]) {
        await page.goto(site);
        expect(await letters(page, baseURL)).toBe("ac");
        expect(lettersIn((await page.evaluate(readInSharedWorker, `${baseURL}/letters`))[0])).toBe(
          "ac",
        );
        expect(JSON.parse(await page.evaluate(readInPage, "/headers"))["x-own"]).toBe("1");
        await page.close();
      }
    });

    test("keeps the User-Agent and the extra headers", async ({ page, chaos, site }) => {
      await page.goto(site);
      const headers = JSON.parse(await page.evaluate(readInPage, "/headers"));
      expect(headers["user-agent"]).toMatch(
        new RegExp(`^Mozilla/.*Safari/[\\d.]+ sse-chaos/${chaos.id}$`),
      );
      expect(headers["x-own"]).toBe("1");
    });
  });
}

test("tags EventSource, and a fetch with its preflight, across origins", async ({
  page,
  chaos,
  baseURL,
}) => {
  await chaos.inject({ rules: [{ fault: "drop", eventType: "token", onNth: 2 }] });
  for (const transport of ["eventsource", "fetch"]) {
    await page.goto(
      `${baseURL?.replace("127.0.0.1", "localhost")}/chat?transport=${transport}&api=${baseURL}`,
    );
    await page.getByTestId("prompt").fill("Hello");
    await page.getByTestId("send").click();
    await expect(page.getByTestId("retry-stream")).toBeVisible();
  }
  const requests = await chaos.requests({ urlPattern: "/chat/stream" });
  expect(requests.map(({ method }) => method)).toEqual(["GET", "OPTIONS", "POST"]);
});

test("injectChaos gives one page of the context its own scope", async ({
  page,
  context,
  chaos,
}) => {
  const other = await context.newPage();
  await chaos.inject(lettersWithout(1));
  await injectChaos(other, lettersWithout(3));
  await Promise.all([page.goto("/chat"), other.goto("/chat")]);
  expect([await letters(page), await letters(other)]).toEqual(["bc", "ab"]);
  await removeChaos(other);
  expect(await letters(other)).toBe("bc");
});

for (const moment of ["before", "after"]) {
  test(`injectChaos ${moment} they start tags the workers of its context alone`, async ({
    page,
    phone,
    site,
    baseURL,
  }) => {
    const url = `${baseURL}/letters`;
    if (moment === "before") await injectChaos(page, lettersWithout(2));
    for (const each of [page, phone]) {
      await each.goto(site);
      await each.evaluate(readInSharedWorker, url);
      await each.evaluate(startServiceWorker);
    }
    if (moment === "after") await injectChaos(page, lettersWithout(2));
    const seenBy = async (page: Page) => [
      await letters(page, baseURL),
      lettersIn((await page.evaluate(readInSharedWorker, url))[1]),
    ];
    expect(await seenBy(page)).toEqual(["ac", "ac"]);
    expect(await seenBy(phone)).toEqual(["", ""]);
    await removeChaos(page);
    expect(await seenBy(page)).toEqual(["", ""]);
  });
}

test("injectChaos keeps a navigation's cookies and body, and the page's routes", async ({
  page,
  context,
  site,
}) => {
  await context.addCookies([{ name: "session", value: "1", url: site }]);
  await page.route("**/form", (route) =>
    route.fulfill({
      contentType: "text/html",
      body: '<form method="post" action="/headers"><button name="a">',
    }),
  );
  await injectChaos(page, {});
  await page.goto(`${site}/form`);
  const [response] = await Promise.all([
    page.waitForResponse("**/headers"),
    page.getByRole("button").click(),
  ]);
  expect(await response.json()).toMatchObject({
    cookie: "session=1",
    "content-length": "2",
    "user-agent": expect.stringMatching(/Safari\/[\d.]+ sse-chaos\/page-\w+$/),
  });
});

test("a claim finds the test through a backend that forwards no tag", async ({
  page,
  chaos,
  site,
}) => {
  const nonce = crypto.randomUUID();
  await chaos.inject({ claim: nonce, rules: [{ fault: "close", eventType: "token", onNth: 3 }] });
  await page.goto(site);
  const body = await page.evaluate(readInPage, `/ask?prompt=Hello+${nonce}`);
  expect(body.match(/^event: token$/gm)).toHaveLength(3);
});

test("route sends the stream to the proxy, and it still streams", async ({ page, chaos, site }) => {
  await chaos.inject(
    { rules: [{ fault: "stall", eventType: "token", onNth: 2 }] },
    { route: "**/chat/stream*" },
  );
  await page.goto(site);
  const firstRead = await page.evaluate(async () => {
    const { body } = await fetch("/chat/stream?x=1", { method: "POST", body: "Hello" });
    return new TextDecoder().decode((await body?.getReader().read())?.value);
  });
  expect(firstRead).toContain("event: token");
  await chaos.waitFor("sse:stall");
  const [request] = await chaos.requests();
  expect(await chaos.request(request.id)).toMatchObject({
    url: "/chat/stream?x=1",
    body: "Hello",
    open: true,
  });
});

test("route works for one page, until removeChaos", async ({ page, site }) => {
  await injectChaos(page, lettersWithout(2), { route: "**/letters" });
  await page.goto(site);
  expect(await letters(page)).toBe("ac");
  expect(await getChaosLog(page)).toHaveLength(1);
  await removeChaos(page);
  expect(await page.evaluate(readInPage, "/letters")).toContain("<title>site");
});

test.describe("a page made in beforeAll", () => {
  let shared: Page;
  test.beforeAll(async ({ browser }) => {
    shared = await browser.newPage();
  });
  test.afterAll(() => shared.close());

  test("still gets through the proxy, and takes injectChaos", async () => {
    expect((await shared.goto("/chat"))?.status()).toBe(200);
    await injectChaos(shared, lettersWithout(1));
    expect(await letters(shared)).toBe("bc");
  });
});
