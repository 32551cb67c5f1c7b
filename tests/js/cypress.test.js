// The Cypress commands against the real proxy, under a stand-in for Cypress.

import assert from "node:assert/strict";
import path from "node:path";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { createClient } from "sse-chaos";
import { CHROMIUM, CHROMIUM_ARGS, skipWithout } from "../browser/harness/chromium.js";
import { ROOT } from "../browser/harness/package.js";
import { startProxy } from "../browser/harness/proxy.js";
import { lettersIn, lettersWithout, startSite } from "../browser/harness/site.js";
import { bundle, createRunner } from "./cypress/runner.js";
import { runCommand } from "./command.js";

const proxy = await startProxy("demo", "--token", "1234");
after(proxy.stop);
const client = createClient({ url: proxy.url, token: "1234" });
const EXAMPLE = path.join(ROOT, "examples/cypress");
const support = await bundle(path.join(EXAMPLE, "cypress/support/e2e.js"));

function start({ env, ...options } = {}) {
  // Cypress hands over a variable of digits as a number.
  const runner = createRunner({
    env: { SSE_CHAOS_URL: proxy.url, SSE_CHAOS_TOKEN: 1234, ...env },
    ...options,
  });
  runner.load(support);
  return runner;
}

const letters = async (headers) =>
  lettersIn(await (await fetch(`${proxy.url}/letters`, { headers })).text());

for (const scope of [undefined, "by-cookie"]) {
  test(
    `the example spec passes in scope ${scope ?? "default"}`,
    { skip: skipWithout({ CHROMIUM }) },
    async (t) => {
      const browser = await puppeteer.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
      t.after(() => browser.close());
      const page = await browser.newPage();
      const runner = start({
        page,
        config: { baseUrl: proxy.url },
        env: { SSE_CHAOS_SCOPE: scope },
      });
      runner.load(await bundle(path.join(EXAMPLE, "cypress/e2e/chat.cy.js")));
      assert.equal(runner.tests.length, 1);
      await runner.test(runner.tests[0]);
      assert.equal(await client.scope(scope).seed(), 42);

      await runner.finish();
      assert.deepEqual((await client.scope(scope).profile()).rules, []);
    },
  );
}

test("the example's config passes the proxy's variables on", async () => {
  const script = `import("./cypress.config.js").then(({ default: { e2e } }) =>
    console.log(JSON.stringify(e2e.setupNodeEvents(() => {}, { env: {} }).env)))`;
  const { stdout } = await runCommand(["node", "-e", script], {
    cwd: EXAMPLE,
    env: { SSE_CHAOS_URL: proxy.url },
  });
  assert.equal(JSON.parse(stdout).SSE_CHAOS_URL, proxy.url);
});

test("getChaosLog retries until its assertion holds, and fails with the assertion's message", async () => {
  const runner = start();
  const lengths = [];
  let reading;
  await runner.test((cy) => {
    cy.injectChaos(lettersWithout(2));
    cy.getChaosLog({ type: "sse:drop" }).should((log) => {
      lengths.push(log.length);
      reading ??= letters();
      assert.equal(log.length, 1);
    });
  });
  assert.deepEqual([lengths[0], lengths.at(-1), await reading], [0, 1, "ac"]);

  const never = (cy) =>
    cy.getChaosLog({ timeout: 5000 }).should((log) => assert.equal(log.length, 2, "wanted two"));
  await assert.rejects(runner.run(never), /wanted two/);
});

test("each test starts clean, also with the commands imported twice and Cypress.env", async () => {
  const runner = start({ legacyEnv: true });
  runner.load(support);
  assert.equal(
    await runner.test((cy) => cy.injectChaos({ ...lettersWithout(2), seed: 9 }).getChaosSeed()),
    9,
  );
  assert.equal(await letters(), "ac");
  await runner.run((cy) => cy.removeChaos());
  assert.equal(await letters(), "");
  assert.equal((await runner.run((cy) => cy.getChaosLog())).length, 1);

  await runner.run((cy) => cy.injectChaos(lettersWithout(2)));
  assert.equal((await runner.test((cy) => cy.getChaosLog())).length, 0);
  assert.equal(await letters(), "");
});

test("runners with a tag in userAgent share a proxy", async () => {
  const agents = ["Mozilla/5.0 sse-chaos/shard-1", "Mozilla/5.0 sse-chaos/shard-2"];
  const [first, second] = agents.map((userAgent) => start({ config: { userAgent } }));
  await first.test((cy) => cy.injectChaos(lettersWithout(1)));
  await second.test(() => {});
  assert.equal(
    (await fetch(`${proxy.url}/chat`, { headers: { "user-agent": agents[1] } })).status,
    200,
  );
  await second.run((cy) => cy.injectChaos(lettersWithout(3)));
  assert.deepEqual(await Promise.all(agents.map((agent) => letters({ "user-agent": agent }))), [
    "bc",
    "ab",
  ]);
});

test("live control", async () => {
  const runner = start();
  await runner.test((cy) =>
    cy.injectChaos({ ...lettersWithout(1), rules: [{ fault: "stall", onNth: 1 }] }),
  );
  await assert.rejects(
    runner.run((cy) => cy.assertChaosMatched()),
    /matched anything/,
  );

  const reading = letters();
  const requests = await runner.run((cy) => {
    cy.releaseChaos({ events: 2 });
    cy.getChaosRequests({ open: true }).should(([request]) => assert.equal(request.eventsOut, 2));
    cy.triggerChaos({ fault: "close" });
    cy.assertChaosMatched();
    cy.getChaosRequests().should(([request]) => assert.equal(request.endedBy, "fault"));
  });
  assert.equal(await reading, "ab");
  assert.equal((await runner.run((cy) => cy.getChaosRequest(requests[0].id))).url, "/letters");
  assert.match(await runner.run((cy) => cy.getFrozenChaos()), /fault: close/);
});

test("a bad profile and an absent proxy say what to do", async () => {
  await assert.rejects(
    start().test((cy) => cy.injectChaos({ rules: [{ fault: "dorp" }] })),
    /dorp[^]*drop/,
  );
  const gone = await startSite();
  gone.stop();
  await assert.rejects(
    start({ env: { SSE_CHAOS_URL: gone.url } }).test(() => {}),
    /Cannot reach.*sse-chaos serve/,
  );
});
