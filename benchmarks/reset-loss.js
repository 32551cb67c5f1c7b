// Counts how often a browser gets all four events that come before a reset, with every core busy.
//
//   node benchmarks/reset-loss.js [--runs 200] [--busy CORES] [--http2] [--browser NAME] [CASE...]
//
// The browser is `chromium`, `firefox` or `webkit`.
// A case is a `settleMs`, `default` for none, or `stall`. That one stalls after the fourth event,
// waits until the page has them, and then resets, in a page that blocks for a second after `fetch`.

import { chromium } from "@playwright/test";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Worker } from "node:worker_threads";
import { createClient } from "../clients/js/src/index.js";
import { CHROMIUM, CHROMIUM_ARGS } from "../tests/browser/harness/chromium.js";
import { launchFirefox } from "../tests/browser/harness/firefox.js";
import { startProxy } from "../tests/browser/harness/proxy.js";
import { launchWebKit } from "../tests/browser/harness/webkit.js";

const EVENTS = 4;
const BLOCK_MS = 1000;
const fixtures = [{ urlPattern: "/letters", events: [..."abcdef"].map((data) => ({ data })) }];

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: "string", default: "200" },
    busy: { type: "string", default: String(os.availableParallelism()) },
    browser: { type: "string", default: "chromium" },
    http2: { type: "boolean", default: false },
  },
});

/** Runs in the page: starts to read, and keeps the count of events and how the body ended. */
function startReading({ url, blockMs }) {
  const read = async () => {
    const response = await fetch(url);
    for (const until = performance.now() + blockMs; performance.now() < until;);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      text += part.value;
      window.events = text.split("\n\n").length - 1;
    }
  };
  window.events = 0;
  window.broke = read().then(
    () => false,
    () => true,
  );
}

/** True if the page got the four events, and then an error. */
async function runOnce(page, origin, scope, name) {
  const stalls = name === "stall";
  const settleMs = /^\d+$/.test(name) ? Number(name) : undefined;
  const rule = stalls
    ? { fault: "stall", onNth: EVENTS + 1 }
    : { fault: "close", onNth: EVENTS, end: "reset", settleMs };
  await scope.inject({ fixtures, rules: [rule] });
  await page.goto(`${origin}/chat`);
  const url = `${new URL(scope.url).pathname}/letters`;
  await page.evaluate(startReading, { url, blockMs: stalls ? BLOCK_MS : 0 });
  if (stalls) {
    while (!(await page.evaluate((count) => window.events === count, EVENTS))) await sleep(20);
    await scope.trigger({ fault: "close", end: "reset" });
  }
  return page.evaluate(async (count) => (await window.broke) && window.events === count, EVENTS);
}

const proxy = await startProxy("demo");
const origin = flags.http2 ? proxy.url.replace("http:", "https:") : proxy.url;
const browser = await {
  chromium: () => chromium.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS }),
  firefox: launchFirefox,
  webkit: launchWebKit,
}[flags.browser]();
for (let core = 0; core < Number(flags.busy); core++)
  new Worker("for (;;);", { eval: true }).unref();
try {
  const page = (await browser.newPage?.({ ignoreHTTPSErrors: true })) ?? browser;
  const scope = createClient({ url: proxy.url }).newScope("reset loss");
  for (const name of positionals.length > 0 ? positionals : ["default", "stall"]) {
    let whole = 0;
    for (let run = 0; run < Number(flags.runs); run++) {
      if (await runOnce(page, origin, scope, name)) whole++;
    }
    console.log(`${name}: ${whole} of ${flags.runs} (load average ${os.loadavg()[0].toFixed(1)})`);
  }
} finally {
  await browser.close();
  await proxy.stop();
}
