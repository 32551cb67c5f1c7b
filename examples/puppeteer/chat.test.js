import assert from "node:assert/strict";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { getChaosLog, injectChaos, removeChaos } from "sse-chaos/puppeteer";

// The proxy stands in front of the whole app.
const baseUrl = process.env.SSE_CHAOS_URL ?? "http://127.0.0.1:8080";

const browser = await puppeteer.launch({
  ...(process.env.CHROMIUM ? { executablePath: process.env.CHROMIUM } : { channel: "chrome" }),
  args: [
    "--disable-component-update",
    "--disable-quic",
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  ],
});
after(() => browser.close());

test("offers a retry when tokens go missing", async (t) => {
  const page = await browser.newPage();
  t.after(() => removeChaos(page));
  await injectChaos(page, {
    seed: 42,
    sse: {
      drops: [{ urlPattern: "/chat/stream", eventType: "token", probability: 0.15 }],
      delays: [{ urlPattern: "/chat/stream", eventType: "token", delayMs: 750, probability: 1 }],
    },
  });

  await page.goto(`${baseUrl}/chat`);
  await page.type('[data-testid="prompt"]', "How do streams break?");
  await page.click('[data-testid="send"]');

  await page.waitForSelector('[data-testid="streaming-indicator"]', { visible: true });
  await page.waitForSelector('[data-testid="retry-stream"]', { visible: true });
  const log = await getChaosLog(page);
  assert.ok(log.some((entry) => entry.type === "sse:drop" && entry.applied));
});
