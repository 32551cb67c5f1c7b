// Times the inspector on a stream of 10,000 events: node benchmarks/inspector-speed.js

import { chromium } from "@playwright/test";
import { once } from "node:events";
import http from "node:http";
import { CHROMIUM, CHROMIUM_ARGS } from "../tests/browser/harness/chromium.js";
import { startProxy } from "../tests/browser/harness/proxy.js";

const EVENTS = 10_000;
const RUNS = 5;
const RULES = [
  { fault: "drop", probability: 0.15 },
  { fault: "split", probability: 0.15, gapMs: 0 },
  { fault: "duplicate", probability: 0.15 },
];

const upstream = http.createServer((_, response) => {
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  for (let id = 1; id <= EVENTS; id++)
    response.write(`event: token\nid: ${id}\ndata: {"text": " word number ${id}"}\n\n`);
  response.end();
});
await once(upstream.listen(0, "127.0.0.1"), "listening");
const proxy = await startProxy("serve", "--upstream", `http://127.0.0.1:${upstream.address().port}`);
await fetch(`${proxy.url}/__chaos/profile`, { method: "PUT", body: JSON.stringify({ seed: 1, rules: RULES }) });
await (await fetch(`${proxy.url}/stream`)).text();

const browser = await chromium.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpuMs = async () =>
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  const inPage = (action) => async () => {
    await page.evaluate(action);
    await page.evaluate(() => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted))));
  };
  const steps = {
    "open the page": async () => {
      await page.goto(`${proxy.url}/__chaos/`);
      await inPage(async () => {
        while (!document.querySelector("[role=option]")) await new Promise((later) => setTimeout(later, 10));
      })();
    },
    "scroll the events": inPage(() => (document.getElementById("events").scrollTop = 130_000)),
    "select an event": inPage(() => document.querySelectorAll("[role=option]")[10].click()),
    zoom: inPage(() => document.getElementById("zoom-in").click()),
    filter: inPage(() =>
      Object.assign(document.getElementById("event-filter"), { value: "99" }).dispatchEvent(new Event("input")),
    ),
  };
  const samples = Object.fromEntries(Object.keys(steps).map((name) => [name, []]));
  for (let run = 0; run < RUNS; run++) {
    for (const [name, step] of Object.entries(steps)) {
      const [cpu, start] = [name === "open the page" ? 0 : await cpuMs(), performance.now()];
      await step();
      samples[name].push([performance.now() - start, (await cpuMs()) - cpu]);
    }
  }
  const median = (runs, column) => Math.round(runs.map((run) => run[column]).sort((a, b) => a - b)[RUNS >> 1]);
  console.table(
    Object.fromEntries(
      Object.entries(samples).map(([name, runs]) => [
        name,
        { "elapsed ms": median(runs, 0), "page CPU ms": median(runs, 1) },
      ]),
    ),
  );
} finally {
  await browser.close();
  await proxy.stop();
  upstream.close();
}
