import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

import { FasterClock } from "../../sse_chaos/server/proxy/observer/clock.js";

/** The timeouts that fire in ten minutes, on a page that has put two of them off once. */
async function fired(spared) {
  const timers = { setTimeout: () => Symbol(), setInterval: () => Symbol(), clearTimeout() {} };
  class Channel {
    port1 = {};
    port2 = { postMessage: () => this.port1.onmessage() };
  }
  const page = { ...timers, queueMicrotask, performance: { now: () => 0 }, AbortSignal: {}, MessageChannel: Channel };
  const clock = runInNewContext(`new (${FasterClock})()`, page);
  const names = [];
  const set = (name, ms) => page.setTimeout(() => names.push(name), ms);
  set("plain", 5000);
  for (const [name, ms] of Object.entries({ heartbeat: 6000, watchdog: 60_000 })) {
    page.clearTimeout(set(name, ms));
    set(name, ms);
  }
  await clock.skipTo(600_000, spared, () => false);
  return names;
}

test("the faster clock runs every timeout in its order", async () => {
  assert.deepEqual(await fired(0), ["plain", "heartbeat", "watchdog"]);
});

test("it spares one that traffic has put off for longer than it lasts", async () => {
  assert.deepEqual(await fired(8000), ["plain", "watchdog"]);
});
