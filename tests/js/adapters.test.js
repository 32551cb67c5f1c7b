// One contract for the three adapters that drive a real browser from Node.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { createClient } from "sse-chaos";
import { CHROMEDRIVER, CHROMIUM, skipWithout } from "../browser/harness/chromium.js";
import { startProxy } from "../browser/harness/proxy.js";
import {
  lettersIn,
  lettersWithout,
  readInPage,
  readInWorker,
  startSite,
  startWorker,
} from "../browser/harness/site.js";
import { RUNNERS } from "./browsers.js";
import { runCommand } from "./command.js";
import { until } from "./until.js";

const proxy = await startProxy("demo");
const site = await startSite(proxy.url);
after(() => Promise.all([proxy.stop(), site.stop()]));
process.env.SSE_CHAOS_URL = proxy.url;
const LETTERS = `${proxy.url}/letters`;
const scopeExists = async (id) => (await createClient().scopes()).some(({ scope }) => scope === id);

for (const { name, adapter, launch, pages } of RUNNERS) {
  const { injectChaos, getChaosLog, getChaosSeed, getChaosScope, removeChaos } = adapter;

  describe(name, { skip: skipWithout(pages ? { CHROMIUM } : { CHROMIUM, CHROMEDRIVER }) }, () => {
    let browser;
    before(async () => (browser = await launch()));
    after(() => browser.close());

    async function open(t, url = site.url) {
      const tab = await browser.open();
      t.after(tab.leave);
      if (url) await tab.goto(url);
      return { ...tab, letters: async () => lettersIn(await tab.run(readInPage, LETTERS)) };
    }

    test("injects before the page loads, for a proxy on another origin", async (t) => {
      const { page, goto, letters } = await open(t, null);
      await injectChaos(page, { ...lettersWithout(2), seed: 0 });
      await goto(site.url);
      assert.equal(await letters(), "ac");
      assert.equal(await getChaosSeed(page), 0);
      const log = await getChaosLog(page);
      assert.deepEqual(
        log.map(({ type, applied, detail }) => [type, applied, detail.data]),
        [["sse:drop", true, "b"]],
      );
    });

    test("injects after the page has loaded, and again", async (t) => {
      const { page, letters } = await open(t);
      await injectChaos(page, lettersWithout(1));
      assert.equal(await letters(), "bc");
      await injectChaos(page, lettersWithout(3));
      assert.equal(await letters(), "ab");
      assert.equal((await getChaosLog(page)).length, 2);
    });

    test("tags the page's own navigation", async (t) => {
      const { page, goto, run } = await open(t, null);
      const body = "<title>injected</title>";
      const responseHeaders = { "content-type": "text/html" };
      await injectChaos(page, {
        rules: [{ fault: "respond", urlPattern: "/chat", status: 200, responseHeaders, body }],
      });
      await goto(`${proxy.url}/chat`);
      assert.equal(await run(() => document.title), "injected");
    });

    test("reaches a Web Worker", async (t) => {
      const { page, run } = await open(t);
      await injectChaos(page, lettersWithout(2));
      await run(startWorker);
      assert.equal(lettersIn(await run(readInWorker, LETTERS)), "ac");
      await removeChaos(page);
      assert.match(await run(readInWorker, `${proxy.url}/chat`), /demo chat/);
    });

    test("removeChaos lets a stalled stream finish, restores the User-Agent and keeps the log", async (t) => {
      const { page, run } = await open(t);
      const userAgent = async () => JSON.parse(await run(readInPage, "/headers"))["user-agent"];
      const original = await userAgent();
      assert.match(original, /^(Mozilla|Phone)\//);
      await injectChaos(page, { ...lettersWithout(1), rules: [{ fault: "stall", onNth: 2 }] });
      assert.equal(await userAgent(), `${original} sse-chaos/${getChaosScope(page).id}`);
      await run(
        (url) => void (window.body = fetch(url).then((response) => response.text())),
        LETTERS,
      );
      await getChaosScope(page).waitFor("sse:stall");

      await removeChaos(page);
      assert.equal(lettersIn(await run(async () => await window.body)), "abc");
      assert.equal(await userAgent(), original);
      assert.equal((await getChaosLog(page)).length, 1);
      assert.equal(await getChaosSeed(page), null);
      await removeChaos(page);
    });

    test("a bad profile or an absent proxy leaves the page as it was", async (t) => {
      const { page, letters } = await open(t);
      const gone = await startSite();
      gone.stop();
      await assert.rejects(injectChaos(page, {}, { url: gone.url }), { code: "unreachable" });
      await assert.rejects(injectChaos(page, { rules: [{ fault: "dorp" }] }), /dorp[^]*drop/);
      assert.deepEqual(await getChaosLog(page), []);
      assert.throws(() => getChaosScope(page), /injectChaos/);

      await injectChaos(page, lettersWithout(2));
      await assert.rejects(injectChaos(page, { rules: [{ fault: "delay" }] }), /delayMs/);
      assert.equal(await letters(), "ac");
    });

    test("refuses an unknown option", async (t) => {
      const { page } = await open(t, null);
      await assert.rejects(injectChaos(page, {}, { allowUnmatched: true }), /no option `allowUn/);
    });

    test("a fault that never happened fails a script that never calls removeChaos", async () => {
      const script = (...args) => runCommand(["node", "tests/js/failing/script.js", name, ...args]);
      const closed = await script("close", "20");
      assert.equal(closed.code, 1, closed.output);
      assert.match(closed.stdout, /close threw.*drop-1.*20/s);
      if (name !== "Puppeteer") return;
      const exited = await script("exit", "20");
      assert.equal(exited.code, 1, exited.output);
      assert.match(exited.output, /drop-1.*20.*script\.js/s);
      assert.deepEqual(await script("exit", "2"), { code: 0, stdout: "", output: "" });
    });

    if (pages) {
      test("removeChaos throws if a fault never happened, unless strict is false", async (t) => {
        const { page, letters } = await open(t);
        await injectChaos(page, lettersWithout(20));
        await letters();
        await assert.rejects(removeChaos(page), { code: "unapplied", message: /drop-1.*20/ });

        const warn = t.mock.method(console, "warn", () => {});
        await injectChaos(page, lettersWithout(20), { strict: false });
        await removeChaos(page);
        assert.match(warn.mock.calls[0].arguments[0], /drop-1/);
      });

      test("each page has its own scope, which goes when the page does", async (t) => {
        const [first, second] = [await browser.open(), await open(t)];
        await first.goto(site.url);
        await Promise.all([
          injectChaos(first.page, {}),
          injectChaos(first.page, lettersWithout(1)),
          injectChaos(second.page, lettersWithout(3)),
        ]);
        assert.equal(lettersIn(await first.run(readInPage, LETTERS)), "bc");
        assert.equal(await second.letters(), "ab");

        const { id } = getChaosScope(first.page);
        assert.ok(await scopeExists(id));
        await first.leave();
        await until(async () => !(await scopeExists(id)));
        await removeChaos(first.page);
      });

      test("injects while a navigation is under way", async (t) => {
        const { page, goto, letters } = await open(t);
        for (let round = 0; round < 20; round++) {
          // Each round starts a little later into the navigation.
          const injected = setTimeout(round * 3).then(() => injectChaos(page, lettersWithout(2)));
          await Promise.all([goto(`${site.url}/${round}`), injected]);
          assert.equal(await letters(), "ac");
          await removeChaos(page);
        }
      });

      test("reaches a Web Worker that was already running", async (t) => {
        const { page, run } = await open(t);
        await run(startWorker);
        await injectChaos(page, lettersWithout(2));
        assert.equal(lettersIn(await run(readInWorker, LETTERS)), "ac");
      });

      test("keeps the page's own extra headers", async (t) => {
        const { page, run } = await open(t, `${site.url}/strict`);
        const headers = async () => JSON.parse(await run(readInPage, "/headers"));
        await page.setExtraHTTPHeaders({ "x-earlier": "1" });
        await injectChaos(page, {});
        assert.equal((await headers())["x-earlier"], "1");

        await page.setExtraHTTPHeaders({ "x-later": "2" });
        assert.match((await headers())["user-agent"], /sse-chaos\//);
        const { id } = getChaosScope(page);
        await removeChaos(page);
        assert.equal((await headers())["x-later"], "2");
        assert.equal(await scopeExists(id), false);
      });
    } else {
      test("an injection into a new document starts a new log, through commands too", async (t) => {
        const { page, goto, letters } = await open(t);
        adapter.registerChaosCommands(page);
        await page.injectChaos(lettersWithout(2));
        assert.equal(await letters(), "ac");
        const { id } = await page.getChaosScope();

        await goto(`${site.url}/next`);
        await page.injectChaos({ seed: 7 });
        assert.deepEqual([await page.getChaosLog(), await page.getChaosSeed()], [[], 7]);
        assert.equal(await scopeExists(id), false);
      });
    }
  });
}
