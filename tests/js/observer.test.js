// Each adapter lets a hunt judge a page whose HTML does not pass the proxy, and which its test
// closes at once. A server here plays the hunt's end of the real observer's socket.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import WebSocket from "ws";
import { CHROMEDRIVER, CHROMIUM, CHROMIUM_ARGS, skipWithout } from "../browser/harness/chromium.js";
import { ROOT } from "../browser/harness/package.js";
import { startProxy } from "../browser/harness/proxy.js";
import { startSite } from "../browser/harness/site.js";
import { RUNNERS } from "./browsers.js";
import { bundle, createRunner } from "./cypress/runner.js";
import { until } from "./until.js";

const hunt = http.createServer((_, response) => response.end(script));
await once(hunt.listen(0, "127.0.0.1"), "listening");
const address = `http://127.0.0.1:${hunt.address().port}/observer.js`;
const PRINT = "import sys; from sse_chaos.server.proxy.observer.channel import script; print(script(sys.argv[1]).decode())";
const script = execFileSync(path.join(ROOT, ".venv/bin/python"), ["-c", PRINT, address], { cwd: ROOT });

/** What the pages at each path have told the hunt. */
const heard = {};
new WebSocket.Server({ server: hunt }).on("connection", (socket) => {
  let page;
  socket.on("message", (text) => {
    const { address, held } = JSON.parse(text);
    if (address) heard[(page = address)] = "watched";
    if (!held) return;
    heard[page] = "held";
    socket.send('{"settled": true}');
  });
});

const [proxy, site] = [await startProxy("serve"), await startSite()];
after(() => Promise.all([proxy.stop(), site.stop(), hunt.close()]));
const env = { SSE_CHAOS_URL: proxy.url, SSE_CHAOS_OBSERVER: address };
Object.assign(process.env, env);

for (const [n, { name, adapter, launch, pages }] of RUNNERS.entries()) {
  test(name, { skip: skipWithout(pages ? { CHROMIUM } : { CHROMIUM, CHROMEDRIVER }) }, async () => {
    const browser = await launch();
    try {
      const { page, goto } = await browser.open();
      await goto(`${site.url}/${n}/loaded`);
      await adapter.injectChaos(page, {});
      await until(() => heard[`/${n}/loaded`]);
      await goto(`${site.url}/${n}/later`);
      await until(() => heard[`/${n}/later`]);
    } finally {
      await browser.close();
    }
    assert.equal(heard[`/${n}/later`], "held");
  });
}

test("Cypress, under the stand-in", { skip: skipWithout({ CHROMIUM }) }, async (t) => {
  const browser = await puppeteer.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
  t.after(() => browser.close());
  const runner = createRunner({ env, page: await browser.newPage(), framed: true });
  runner.load(await bundle(path.join(ROOT, "tests/js/cypress/support.js")));
  await runner.test((cy) => cy.visit(`${site.url}/cypress`));
  await until(() => heard["/cypress"]);
  await runner.finish();
  assert.equal(heard["/cypress"], "held");
});
