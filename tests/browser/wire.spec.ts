// What a browser itself sees of a fault, with none of the demo page's code in between.

import type { Page } from "@playwright/test";
import { expect, test } from "./harness/wire.js";

declare const window: { seen: string[] };

const events = ["é", "two", "three", "four"].map((data, index) => ({ id: String(index + 1), data, retry: 10 }));
const fixtures = [{ urlPattern: "/wire", events, onReconnect: "last-event-id" as const }];

/** Reads /wire with fetch, and gives the bytes of each read and how the body ended. */
function fetchReads(page: Page) {
  return page.evaluate(async () => {
    const reader = (await fetch("/wire")).body!.getReader();
    const reads: number[][] = [];
    try {
      for (let read = await reader.read(); !read.done; read = await reader.read()) reads.push([...read.value]);
      return { reads, ended: "cleanly" };
    } catch {
      return { reads, ended: "in an error" };
    }
  });
}

/** Opens an EventSource on /wire. The function that it gives says what has come so far. */
async function listen(page: Page) {
  await page.evaluate(() => {
    const seen: string[] = (window.seen = []);
    const source = new EventSource("/wire");
    source.onmessage = (event) => seen.push(event.data);
    source.onerror = () => seen.push(source.readyState === EventSource.CLOSED ? "(closed)" : "(reconnecting)");
  });
  return () => page.evaluate(() => window.seen);
}

test("a split is two reads, cut inside the character", async ({ page, chaos }) => {
  // A long gap, so that even a starved browser reads in between. The demo's tests use the default.
  const one = [{ urlPattern: "/wire", events: [{ data: "é" }] }];
  await chaos.inject({ fixtures: one, rules: [{ fault: "split", at: "utf8", gapMs: 1000 }] });
  const { reads } = await fetchReads(page);
  expect(reads.map((read) => Buffer.from(read).toString("latin1"))).toEqual(["data: \xc3", "\xa9\n\n"]);
});

for (const end of ["clean", "abort", "reset"] as const) {
  test(`fetch has every event that came before the ${end} ending`, async ({ page, chaos }) => {
    // The wait is long for a starved browser's sake. benchmarks/reset-loss.js measures the default.
    await chaos.inject({ fixtures, rules: [{ fault: "close", onNth: 2, end, settleMs: 1500 }] });
    const { reads } = await fetchReads(page);
    expect(Buffer.from(reads.flat()).toString().match(/(?<=data: ).*/g)).toEqual(["é", "two"]);
  });

  test(`fetch sees the ${end} ending for what it is`, async ({ page, chaos }, { project }) => {
    test.fail(project.name === "webkit" && end === "abort", "libsoup takes a FIN for the body's end");
    await chaos.inject({ fixtures, rules: [{ fault: "close", onNth: 2, end, settleMs: 500 }] });
    expect((await fetchReads(page)).ended).toBe(end === "clean" ? "cleanly" : "in an error");
  });

  test(`EventSource reconnects with Last-Event-ID after the ${end} ending`, async ({ page, chaos }) => {
    await chaos.inject({ fixtures, rules: [{ fault: "stall", onNth: 3, attempt: 1 }] });
    const seen = await listen(page);
    await expect.poll(seen).toEqual(["é", "two"]);
    await chaos.trigger({ fault: "close", end });

    await expect.poll(seen).toEqual(["é", "two", "(reconnecting)", "three", "four", "(reconnecting)", "(closed)"]);
    const requests = await chaos.requests({ urlPattern: "/wire" });
    expect(requests.map((request) => request.lastEventId)).toEqual([null, "2", "4"]);
    expect(requests[0].endedBy).toBe("fault");
  });
}

test("EventSource discards a truncated record and asks for it again", async ({ page, chaos }) => {
  await chaos.inject({ fixtures, rules: [{ fault: "truncate", onNth: 3, keep: "90%", limit: 1 }] });
  const seen = await listen(page);
  await expect.poll(seen).toEqual(["é", "two", "(reconnecting)", "three", "four", "(reconnecting)", "(closed)"]);
});

for (const method of ["GET", "POST"]) {
  test(`refuse is one visible error for a ${method} on a reused connection`, async ({ page, chaos }, { project }) => {
    test.skip(project.name === "webkit" && method === "GET", "libsoup sends a GET again in silence");
    await chaos.inject({ fixtures, rules: [{ fault: "refuse", urlPattern: "/wire", attempt: 2 }] });
    // Only Chromium says whether a connection was reused.
    const network = project.name === "chromium" ? await page.context().newCDPSession(page) : undefined;
    await network?.send("Network.enable");
    const reused: boolean[] = [];
    network?.on("Network.responseReceived", ({ response }) => reused.push(response.connectionReused));
    const call = () =>
      page.evaluate(
        (method) => fetch("/wire", { method }).then((response) => response.text().then(() => "ok"), String),
        method,
      );

    // The first call shows that the page holds open connections, and hands its own back.
    expect(await call()).toBe("ok");
    if (network) await expect.poll(() => reused).toEqual([true]);

    // A silent retry would be the third attempt, and succeed.
    expect(await call()).toMatch(/^TypeError: (Failed to fetch|NetworkError|Load failed)/);
    expect(await chaos.requests({ urlPattern: "/wire" })).toHaveLength(2);
    expect(await chaos.log({ type: "http:refuse" })).toHaveLength(1);
    expect(await call()).toBe("ok");
  });
}

test("step and release go through a stream one event at a time", async ({ page, chaos }) => {
  await chaos.inject({ rules: [{ fault: "stall", urlPattern: "/chat/stream", onNth: 1 }] });
  await page.click("[data-testid=send]");
  const textOf = (id: string) =>
    page.evaluate((id) => document.querySelector(`[data-testid=${id}]`)?.textContent?.trim(), id);

  for (const [index, text] of ["Voilà", "Voilà —", "Voilà — an"].entries()) {
    await (index === 1 ? chaos.release({ events: 1 }) : chaos.step());
    await expect.poll(() => textOf("answer")).toBe(text);
    await expect
      .poll(() => chaos.requests({ urlPattern: "/chat/stream" }))
      .toMatchObject([{ stalled: true, eventsOut: index + 1 }]);
  }
  await chaos.release();
  await expect.poll(() => textOf("status")).toBe("Answer complete.");
});

test("stall, assert, then end: a page that is busy for a second loses no event", async ({ page, chaos }) => {
  await chaos.inject({ fixtures, rules: [{ fault: "stall", onNth: 4, attempt: 1 }] });
  const seen = await listen(page);
  await page.evaluate(() => {
    for (const until = Date.now() + 1000; Date.now() < until; );
  });
  await expect.poll(seen).toEqual(["é", "two", "three"]);
  await chaos.trigger({ fault: "close", end: "reset" });
  await expect.poll(seen).toEqual(["é", "two", "three", "(reconnecting)", "four", "(reconnecting)", "(closed)"]);
});
