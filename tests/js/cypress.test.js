// The Cypress commands against the real proxy, under a stand-in for Cypress.

import assert from "node:assert/strict";
import path from "node:path";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { createClient } from "sse-chaos";
import { registerChaosTasks } from "sse-chaos/cypress/tasks";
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
const support = await bundle(path.join(ROOT, "tests/js/cypress/support.js"));
const strictSupport = await bundle(path.join(EXAMPLE, "cypress/support/e2e.js"));

function start({ env, strict, ...options } = {}) {
  // Cypress hands over a variable of digits as a number.
  const runner = createRunner({
    env: { SSE_CHAOS_URL: proxy.url, SSE_CHAOS_TOKEN: 1234, ...env },
    ...options,
  });
  runner.load(strict ? strictSupport : support);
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
        strict: true,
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
  const script = `import("./cypress.config.js").then(async ({ default: { e2e } }) =>
    console.log(JSON.stringify(await e2e.setupNodeEvents(() => {}, { env: {}, baseUrl: null }))))`;
  const { stdout } = await runCommand(["node", "-e", script], {
    cwd: EXAMPLE,
    env: { SSE_CHAOS_URL: proxy.url, SSE_CHAOS_TOKEN: "1234" },
  });
  const { baseUrl, env } = JSON.parse(stdout);
  assert.deepEqual([baseUrl, env.SSE_CHAOS_URL, env.SSE_CHAOS_TOKEN], [proxy.url, proxy.url, "1234"]);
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

test("conduct can be read and asserted", async () => {
  const runner = start();
  await runner.test((cy) =>
    cy.injectChaos({ rules: [{ fault: "respond", status: 429, forMs: 60_000 }] }),
  );
  await letters();
  await runner.run((cy) => cy.assertChaosConduct());
  await letters({ "X-Stainless-Retry-Count": "1" });
  assert.equal((await runner.run((cy) => cy.getChaosConduct())).ok, false);
  await assert.rejects(
    runner.run((cy) => cy.assertChaosConduct()),
    /early_retry/,
  );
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
    runner.run((cy) => cy.assertChaosApplied()),
    /stall-1/,
  );

  const reading = letters();
  const requests = await runner.run((cy) => {
    cy.stepChaos();
    cy.releaseChaos({ events: 1 });
    cy.getChaosRequests({ open: true }).should(([request]) => assert.equal(request.eventsOut, 2));
    cy.triggerChaos({ fault: "close" });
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
  const runner = start({ env: { SSE_CHAOS_URL: gone.url }, strict: true });
  await assert.rejects(
    runner.test((cy) => cy.injectChaos({})),
    /Cannot reach.*sse-chaos serve/,
  );
  assert.equal(await runner.test((cy) => cy.wrap("needs no proxy")), "needs no proxy");
  await runner.finish();
});

/** A runner with its own scope, and commands that read /letters as its page would. */
function startTagged(scope, { config, ...options } = {}) {
  const userAgent = `Mozilla/5.0 sse-chaos/${scope}`;
  const read = (cy) => cy.request(`${proxy.url}/letters`);
  return { ...start({ config: { userAgent, ...config }, ...options }), userAgent, read };
}

/** What `setupNodeEvents` hands to Cypress, and the lines that it prints. */
function setUpNodeEvents(t) {
  const warn = t.mock.method(console, "warn", () => {});
  const tasks = {};
  const { env } = registerChaosTasks((_event, added) => Object.assign(tasks, added), { env: {} });
  return { env, tasks, printed: () => warn.mock.calls.map((call) => call.arguments).join("\n") };
}

test("a tagged `before` hook gets through, and so does the next suite's, with no faults", async () => {
  const runner = startTagged("hooks");
  const visit = (cy) => cy.request(`${proxy.url}/chat`);
  runner.before(visit);
  await runner.test((cy) => cy.injectChaos({ rules: [{ fault: "respond", status: 500 }] }));
  runner.before(visit);
  runner.before((cy) => cy.injectChaos({}));
  await runner.test(() => {});
  assert.match(runner.logged.at(-1), /faults that a hook injected end here/);

  const early = startTagged("hooks");
  early.before((cy) => cy.injectChaos({}));
  await assert.rejects(
    early.test(() => {}),
    /not in before/,
  );
});

test("with testIsolation off, a stream stays open for the next test, which starts clean", async () => {
  const runner = startTagged("kept", { config: { testIsolation: false }, strict: true });
  const events = [{ data: "a" }, { data: "b", waitMs: 60_000 }];
  let response;
  await runner.test((cy) => {
    cy.injectChaos({ fixtures: [{ events }], rules: [{ fault: "duplicate", onNth: 1 }] });
    cy.then(async () => {
      response = await fetch(`${proxy.url}/letters`, {
        headers: { "user-agent": runner.userAgent },
      });
      await client.scope("kept").waitFor("sse:duplicate");
    });
  });
  const log = await runner.test((cy) => cy.getChaosLog());
  assert.equal(log.length, 0);
  await runner.run((cy) => cy.triggerChaos({ fault: "close" }));
  assert.equal(lettersIn(await response.text()), "aa");
});

test("by default a problem fails the test itself, and not the rest of the spec", async () => {
  const runner = startTagged("strict", { strict: true });
  const losing = (onNth) => (cy) => runner.read(cy.injectChaos(lettersWithout(onNth)));
  await assert.rejects(runner.test(losing(20)), { code: "unapplied", message: /drop-1.*20/ });
  await runner.test(losing(2));
  await runner.finish();
});

test("with strict: false, a problem is a warning in the command log and the terminal", async (t) => {
  const { printed, ...setUp } = setUpNodeEvents(t);
  const runner = startTagged("lenient", setUp);
  const audit = await runner.test((cy) =>
    runner.read(cy.injectChaos(lettersWithout(20))).getChaosAudit(),
  );
  assert.equal(audit.problems[0].code, "never_applied");
  await assert.rejects(
    runner.run((cy) => cy.assertChaosApplied()),
    /drop-1/,
  );
  await runner.finish();
  for (const text of [runner.logged.at(-1), printed()])
    assert.match(text, /drop-1/);
});

test("a failed test leaves its evidence in files, with no secret", async () => {
  const runner = startTagged("failing");
  const { fixtures, rules } = lettersWithout(2);
  const login = { fault: "headers", requestHeaders: { Authorization: "Bearer hunter2" } };
  const failing = (cy) =>
    runner
      .read(cy.injectChaos({ fixtures, rules: [...rules, login] }))
      .then(() => assert.fail("a bug"));
  await assert.rejects(runner.test(failing), /a bug/);
  await runner.finish();

  const saved = Object.fromEntries(
    Object.entries(runner.files).map(([name, text]) => [path.basename(name), text]),
  );
  assert.match(
    Object.keys(runner.files)[0],
    /^cypress\/screenshots\/chat.cy.js\/chat-a-b-\w+\/[^/]+$/,
  );
  assert.match(saved["chaos-log.json"], /sse:drop/);
  assert.match(saved["chaos-frozen.yaml"], /fault: drop/);
  assert.match(saved["chaos-timeline.html"], /drop-1/);
  const command = `CYPRESS_SSE_CHAOS_SEED=${saved["chaos-seed"]} npx cypress run --spec cypress/e2e/chat.cy.js`;
  assert.ok(runner.logged.at(-1).includes(command), runner.logged.at(-1));
  assert.doesNotMatch(JSON.stringify([saved, runner.logged]), /hunter2/);
});

test("a test keeps its seed over retries, unless the profile or SSE_CHAOS_SEED has one", async () => {
  const seedOf = (profile) => (cy) => cy.injectChaos(profile).getChaosSeed();
  const runner = startTagged("seeds");
  const first = await runner.test(seedOf("rules: []"));
  assert.equal(await runner.test(seedOf("rules: []"), 1), first);
  assert.notEqual(await runner.test(seedOf("rules: []")), first);

  const pinned = startTagged("seeds", { env: { SSE_CHAOS_SEED: 0 } });
  assert.equal(await pinned.test(seedOf({})), 0);
  assert.equal(await pinned.test(seedOf({ seed: 5 })), 5);
});

test("a fault that Cypress may hide gets a warning", async () => {
  const rules = [
    { name: "hidden-refuse", fault: "refuse" },
    { name: "hidden-reset", fault: "close", when: "before", onNth: [1, 4], end: "reset" },
    { name: "hidden-cut", fault: "truncate", keep: 0, end: "abort" },
    { name: "hidden-stall", fault: "stall" },
    { fault: "close", onNth: 1, end: "reset" },
    { fault: "close", when: "before", onNth: 2, end: "reset" },
    { fault: "close", when: "before" },
    { fault: "stall", afterN: 1 },
  ];
  const runner = startTagged("hidden");
  await runner.test((cy) => cy.injectChaos({ rules }));
  assert.deepEqual(
    runner.logged.flatMap((line) => line.match(/may hide the rule (\S+):/)?.[1] ?? []),
    rules.slice(0, 4).map(({ name }) => name),
  );
});

test("getChaosOrigin yields an origin of the runner's scope", async () => {
  const origin = await startTagged("origin").test((cy) =>
    cy.injectChaos(lettersWithout(2)).getChaosOrigin(),
  );
  assert.equal(lettersIn(await (await fetch(`${origin}/letters`)).text()), "ac");
});

for (const name of ["default", "revisits"]) {
  test(`scope ${name} keeps its origin when a visit there makes Cypress rerun the hooks`, async () => {
    const start = () => startTagged(name).test((cy) => cy.injectChaos({}).getChaosOrigin());
    assert.equal(await start(), await start());
  });
}

test("a stream with faults tells Cypress's proxy not to compress it", async () => {
  const runner = startTagged("plain");
  await runner.test((cy) => cy.injectChaos(lettersWithout(2)));
  const headers = { "user-agent": runner.userAgent };
  const response = await fetch(`${proxy.url}/letters`, { headers });
  assert.match(response.headers.get("cache-control"), /no-transform/);
  assert.equal((await client.scope("plain").profile()).rules.length, 1);
});

test("on Windows, the command that repeats a test is given for each shell", async () => {
  const runner = startTagged("windows", { platform: "win32", env: { SSE_CHAOS_SEED: 7 } });
  await assert.rejects(runner.test((cy) => cy.injectChaos({}).then(() => assert.fail("a bug"))));
  await runner.finish();
  assert.match(runner.logged.at(-1), /PowerShell: \$env:CYPRESS_SSE_CHAOS_SEED=7; npx cypress run/);
  assert.match(runner.logged.at(-1), /cmd: set CYPRESS_SSE_CHAOS_SEED=7&& npx cypress run/);
});

test("registerChaosTasks with no config says what is lost, and what to write", async () => {
  const script = `require("sse-chaos/cypress/tasks").registerChaosTasks(() => {})`;
  const { output } = await runCommand(["node", "-e", script], {
    env: { SSE_CHAOS_URL: proxy.url },
  });
  assert.match(output, /not see SSE_CHAOS_URL.*return registerChaosTasks\(on, config\)/);
});
