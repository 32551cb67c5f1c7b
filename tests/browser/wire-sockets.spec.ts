// What a browser's own WebSocket sees of a fault.

import type { Page } from "@playwright/test";
import { expect, test } from "./harness/wire.js";

declare const window: { seen: string[] };

const socket = { transport: "websocket", urlPattern: "/wire" } as const;
const fixtures = [{ ...socket, events: [{ data: "é" }, { data: "two" }, { base64: "9/c=" }] }];

/** Opens a socket to /wire. The function that it gives says what has come so far. */
async function listen(page: Page) {
  await page.evaluate(() => {
    const seen: string[] = (window.seen = []);
    const socket = new WebSocket(`ws://${location.host}/wire`);
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => seen.push(typeof data === "string" ? data : new Uint8Array(data).join());
    socket.onclose = ({ code, reason }) => seen.push(`${code} ${reason}`.trim());
  });
  return () => page.evaluate(() => window.seen);
}

for (const [title, rule, wanted] of [
  ["fragments that cut a character", { fault: "split", size: 1 }, ["é", "two", "247,247", "1000"]],
  ["a close frame's code and reason", { fault: "close", code: 4001, reason: "gone" }, ["é", "4001 gone"]],
  ["an abort as 1006", { fault: "close", end: "abort", settleMs: 500 }, ["é", "1006"]],
  ["a reset as 1006", { fault: "close", end: "reset", settleMs: 500 }, ["é", "1006"]],
  ["nothing of half a message", { fault: "truncate", onNth: 2 }, ["é", "1000"]],
] as const) {
  test(`a WebSocket sees ${title}`, async ({ page, chaos }) => {
    await chaos.inject({ fixtures, rules: [{ ...socket, ...rule }] });
    await expect.poll(await listen(page)).toEqual(wanted);
  });
}

test("a test steps through a WebSocket's messages, and then closes it", async ({ page, chaos }) => {
  await chaos.inject({ fixtures, rules: [{ ...socket, fault: "stall", onNth: 1 }] });
  const seen = await listen(page);
  await chaos.step();
  await expect.poll(seen).toEqual(["é"]);
  await chaos.trigger({ ...socket, fault: "close", code: 1011 });
  await expect.poll(seen).toEqual(["é", "1011"]);
});
