import assert from "node:assert/strict";
import { after, test } from "node:test";
import { ChaosError, createClient } from "sse-chaos";
import { startProxy } from "../browser/harness/proxy.js";
import { lettersIn, lettersWithout, startSite } from "../browser/harness/site.js";
import { runCommand } from "./command.js";

const proxy = await startProxy("demo");
after(proxy.stop);
const client = createClient({ url: proxy.url });

const read = async (scope, init) => (await fetch(`${scope.url}/letters`, init)).text();
const decode = (bytes) => new TextDecoder().decode(bytes);

async function scopeWith(profile) {
  const scope = client.newScope();
  await scope.inject(profile);
  return scope;
}

test("a scope's life", async () => {
  const scope = client.newScope("Drops ünd / more!");
  assert.match(scope.id, /^drops-nd-more-[0-9a-f]{12}$/);
  const status = await scope.inject({ ...lettersWithout(2), seed: 5 });
  assert.deepEqual([status.scope, status.seed, await scope.seed()], [scope.id, 5, 5]);

  const body = await read(scope, { method: "POST", body: "the prompt" });
  assert.equal(lettersIn(body), "ac");
  const [rule] = (await scope.profile()).rules;
  assert.deepEqual([rule.name, rule.matched, rule.fired], ["drop-1", 3, 1]);

  const [request] = await scope.requests({ method: "POST", urlPattern: "/letters" });
  assert.deepEqual([request.eventsIn, request.eventsOut, request.eventTypes], [3, 2, ["message"]]);
  assert.deepEqual(await scope.requests({ method: "GET" }), []);
  assert.equal((await scope.request(request.id)).body, "the prompt");
  assert.equal(lettersIn(decode(await scope.upstream(request.id))), "abc");
  assert.equal(decode(await scope.delivered(request.id)), body);

  await scope.reset();
  await scope.reset();
  assert.ok(!(await client.scopes()).some((each) => each.scope === scope.id));
  await assert.rejects(scope.log(), { status: 404 });
});

test("the routes that need no scope", async () => {
  assert.equal((await client.health()).status, "ok");
  assert.match((await client.openapi()).openapi, /^3\./);
  assert.ok((await client.profiles()).some(({ name }) => name === "split-utf8"));
});

test("a profile is an object, YAML, JSON or a ready profile's name", async () => {
  const forms = [
    { rules: [{ fault: "split" }] },
    "rules:\n  - fault: split",
    '{"rules":[{"fault":"split"}]}',
    "split-utf8",
  ];
  for (const profile of forms) {
    assert.equal((await client.newScope().inject(profile)).rules[0].fault, "split");
  }
});

test("the log's cursor and filters", async () => {
  const scope = await scopeWith(lettersWithout([1, 3]));
  await read(scope);
  const { entries, next, lost } = await scope.readLog();
  assert.deepEqual([entries.length, lost], [2, 0]);
  assert.deepEqual(await scope.log({ after: next }), []);
  assert.deepEqual(await scope.log({ type: "sse:delay" }), []);

  const later = scope.waitFor({ rule: "drop-1", after: next, count: 2 });
  await read(scope);
  assert.deepEqual(
    (await later).map(({ detail }) => detail.attempt),
    [2, 2],
  );
  await assert.rejects(scope.waitFor({ type: "sse:delay", waitMs: 10 }), {
    code: "timeout",
    message: /sse:delay[^]*drop-1 .*matched 6, fired 4/,
  });
});

test("steps through a stream, triggers an end, and the frozen profile repeats both", async () => {
  const { fixtures } = lettersWithout(1);
  const scope = await scopeWith({ fixtures, rules: [{ fault: "stall", onNth: 1 }] });
  await assert.rejects(scope.release({ waitMs: 0 }), { status: 409 });
  await assert.rejects(scope.trigger({ fault: "close" }, { waitMs: 0 }), { status: 409 });

  const reader = (await fetch(`${scope.url}/letters`)).body.getReader();
  for (const letter of "ab") {
    assert.deepEqual(await scope.release({ events: 1 }), { streams: 1 });
    assert.equal(lettersIn(decode((await reader.read()).value)), letter);
  }
  assert.deepEqual(await scope.trigger({ fault: "close" }), { streams: 1 });
  assert.ok((await reader.read()).done);
  assert.match(await scope.frozen(), /fault: close/);
});

test("the frozen profile gives the same bytes", async () => {
  const { fixtures } = lettersWithout(1);
  const scope = await scopeWith({
    seed: 1,
    fixtures,
    rules: [{ fault: "corrupt", strategy: "empty", onNth: 2 }],
  });
  const body = await read(scope);
  assert.equal(lettersIn(body), "ac");
  assert.equal(await read(await scopeWith(await scope.frozen())), body);
});

test("remove keeps the seed and the frozen profile, until the next inject", async () => {
  const scope = await scopeWith({ ...lettersWithout(2), seed: 42 });
  await read(scope);
  const frozen = await scope.frozen();
  assert.match(frozen, /fault: drop/);
  await scope.remove();
  await scope.remove();
  assert.deepEqual(await scope.profile(), { scope: scope.id, seed: 42, rules: [] });
  assert.equal(await scope.frozen(), frozen);
  assert.equal(lettersIn(await read(scope)), "");

  await scope.inject({});
  await assert.rejects(scope.frozen(), { code: "not_repeatable" });
  await client.newScope().remove();
});

test("remove works when the profile cannot be frozen", async (t) => {
  const small = await startProxy("demo", "--max-log", "1");
  t.after(small.stop);
  const scope = createClient({ url: small.url }).newScope();
  await scope.inject(lettersWithout([1, 2]));
  await read(scope);
  await scope.remove();
  assert.deepEqual((await scope.profile()).rules, []);
  await assert.rejects(scope.frozen(), { code: "entries_lost" });
});

test("waitFor counts only applied entries unless asked", async () => {
  const { fixtures } = lettersWithout(1);
  const scope = await scopeWith({ fixtures, rules: [{ fault: "drop" }, { fault: "duplicate" }] });
  await read(scope);
  const type = "sse:duplicate";
  const unapplied = await scope.waitFor({ type, applied: false, count: 3 });
  assert.deepEqual(await scope.waitFor({ type, applied: null, count: 3 }), unapplied);

  const line = `3 of sse:duplicate from duplicate-1 (${unapplied[0].detail.reason})`;
  await assert.rejects(
    scope.waitFor({ type, waitMs: 0 }),
    ({ code, message }) => code === "timeout" && message.includes(line),
  );
});

test("trigger and release can name one request", async () => {
  const { fixtures } = lettersWithout(1);
  const scope = await scopeWith({ fixtures, rules: [{ fault: "stall", onNth: 2 }] });
  const responses = [await fetch(`${scope.url}/letters`), await fetch(`${scope.url}/letters`)];
  await scope.waitFor({ type: "sse:stall", count: 2 });
  const [one, other] = (await scope.requests()).map(({ id }) => id);

  assert.deepEqual(await scope.release({ request: one, events: 1 }), { streams: 1 });
  assert.deepEqual(await scope.trigger({ fault: "close" }, { request: other }), { streams: 1 });
  assert.deepEqual(await scope.release({ request: one }), { streams: 1 });
  const bodies = await Promise.all(responses.map((response) => response.text()));
  assert.deepEqual(bodies.map(lettersIn), ["abc", "a"]);
});

test("a browser with no URL.canParse can make a client", (t) => {
  t.mock.method(URL, "canParse", () => assert.fail("too new for Cypress 13"));
  assert.equal(createClient({ url: proxy.url }).url, proxy.url);
  assert.throws(() => createClient({ url: "http://[" }), { code: "bad_argument" });
});

test("an unknown option is refused, with the known ones", async () => {
  assert.throws(() => createClient({ ulr: proxy.url }), /no option `ulr`.*url, controlUrl/);
  await assert.rejects(client.newScope().inject({}, { strict: false }), { code: "bad_argument" });
});

test("a held audit outlives a reset, until one drops it", async () => {
  const scope = client.newScope();
  await scope.inject(lettersWithout(20), { holdAudit: true });
  await scope.reset();
  await assert.rejects(scope.assertApplied(), { code: "unapplied" });
  await scope.reset({ dropAudit: true });
  await assert.rejects(scope.audit(), { code: "unknown_scope" });
});

test("a waitFor that times out shows a rule's header selector", async () => {
  const scope = await scopeWith({ rules: [{ fault: "drop", hasHeaders: { "x-plan": "pro" } }] });
  await assert.rejects(scope.waitFor({ waitMs: 0 }), /"hasHeaders": \{"x-plan"/);
});

test("waitFor fails though the proxy does not say why", async () => {
  const fetch = async () => Response.json({ entries: [], next: 0, lost: 0 });
  await assert.rejects(createClient({ url: proxy.url, fetch }).scope().waitFor("sse:drop"), { code: "timeout" });
});

test("a bad profile names the key, and changes nothing", async () => {
  const scope = await scopeWith(lettersWithout(2));
  const error = await scope
    .inject({ rules: [{ fault: "drop", probabilty: 1 }] })
    .catch((thrown) => thrown);
  assert.ok(error instanceof ChaosError);
  assert.match(error.message, /probabilty[^]*probability/);
  assert.deepEqual([error.status, error.details.length], [400, 1]);

  await assert.rejects(scope.inject({ network: { failures: [{}] } }), /network/);
  await assert.rejects(scope.inject("split-utf9"), /split-utf8/);
  await assert.rejects(scope.inject(), /Expected a profile/);
  await assert.rejects(scope.inject("./profiles/mine.yaml"), /looks like a path/);
  await assert.rejects(
    scope.inject({ rules: [{ fault: "drop", urlPattern: /chat/ }] }),
    /`urlPattern`.*RegExp/,
  );
  await assert.rejects(scope.inject({ seed: Number(undefined) }), /`seed`.*NaN/);
  assert.equal(lettersIn(await read(scope)), "ac");
});

test("a wrong address says what to do", async () => {
  assert.throws(() => createClient({ url: "localhost:8080" }), /not a URL.*SSE_CHAOS_URL/);
  assert.throws(() => client.scope("a b"), /not a scope id/);
  assert.equal(createClient({ url: `${proxy.url}/__chaos/` }).url, proxy.url);

  const site = await startSite();
  const misled = createClient({ url: site.url });
  await assert.rejects(misled.scope().inject({}), {
    code: "not_sse_chaos",
    message: /rather than the app/,
  });
  site.stop();
  await assert.rejects(misled.health(), {
    code: "unreachable",
    message: /localhost:\d+ \(\w+\).*sse-chaos serve/,
  });
});

test("the proxy and its token come from options or variables", async (t) => {
  const guarded = await startProxy("demo", "--token", "s3cret");
  t.after(guarded.stop);
  await assert.rejects(createClient({ url: guarded.url }).scopes(), /SSE_CHAOS_TOKEN/);
  assert.equal((await createClient({ url: guarded.url, token: "s3cret" }).scopes()).length, 1);

  const script =
    "const c = require('sse-chaos').createClient(); c.scopes().then(() => console.log(c.scope().url))";
  const env = {
    SSE_CHAOS_URL: proxy.url,
    SSE_CHAOS_CONTROL_URL: guarded.url,
    SSE_CHAOS_TOKEN: "s3cret",
  };
  const { output } = await runCommand(["node", "-e", script], { env });
  assert.equal(output.trim(), `${proxy.url}/__chaos/s/default`);
  assert.notEqual(
    (await runCommand(["node", "-e", script], { env: { ...env, SSE_CHAOS_TOKEN: "" } })).code,
    0,
  );
});

test("the audit names a rule that never took effect, in any of the scope's profiles", async () => {
  const scope = await scopeWith(lettersWithout(1));
  await read(scope);
  assert.deepEqual(await scope.audit(), { ok: true, problems: [], message: "" });
  await scope.assertApplied();

  await scope.inject({
    ...lettersWithout(1),
    rules: [{ name: "late", fault: "close", onNth: 20 }],
  });
  await read(scope);
  await scope.remove();
  const { problems } = await scope.audit();
  assert.deepEqual(
    problems.map(({ code, rule }) => [code, rule]),
    [["never_applied", "late"]],
  );
  await assert.rejects(scope.assertApplied(), {
    code: "unapplied",
    message: /late.*20/,
    details: problems,
  });
});

test("conduct can be asserted", async () => {
  const scope = await scopeWith({ rules: [{ fault: "respond", status: 429, forMs: 60_000 }] });
  await read(scope);
  await scope.assertConduct();
  await read(scope, { headers: { "X-Stainless-Retry-Count": "1" } });
  const { findings } = await scope.conduct();
  await assert.rejects(scope.assertConduct(), {
    code: "misconduct",
    message: /early_retry/,
    details: findings,
  });
});

test("no message holds a rule's terminal escapes or its secrets", async () => {
  const rule = { name: "a\x9b2J\u202eb", fault: "drop", queryParams: { key: "hunter2" } };
  const scope = await scopeWith({ ...lettersWithout(1), rules: [rule] });
  await read(scope);
  for (const call of [scope.assertApplied, () => scope.waitFor({ waitMs: 0 })]) {
    const { message } = await call().catch((error) => error);
    assert.match(message, /a\\x9b2J/);
    assert.doesNotMatch(message, /[\x9b\u202e]|hunter2/);
  }
});

test("step resolves once its events are written, and throws if they do not come", async () => {
  const events = [..."abcdefgh"].map((data) => ({ data, waitMs: data === "h" ? 60_000 : 10 }));
  const scope = await scopeWith({ fixtures: [{ events }], rules: [{ fault: "stall", onNth: 2 }] });
  const body = read(scope);
  assert.deepEqual(await scope.step(), { streams: 1 });
  await scope.step(5);
  assert.equal((await scope.requests())[0].eventsOut, 7);
  await assert.rejects(scope.step(1, { waitMs: 50 }), { status: 409 });
  await scope.trigger({ fault: "close" });
  assert.equal(lettersIn(await body), "abcdefg");
});

test("frozen takes one request", async () => {
  const { fixtures } = lettersWithout(1);
  const scope = await scopeWith({ fixtures, rules: [{ fault: "drop", attempt: 2, onNth: 1 }] });
  assert.deepEqual([await read(scope), await read(scope)].map(lettersIn), ["abc", "bc"]);
  const second = await scope.frozen({ request: (await scope.requests())[1].id });
  assert.equal(lettersIn(await read(await scopeWith(second))), "bc");
});

test("origin keeps an absolute path in the scope, and goes with it", async () => {
  const scope = await scopeWith(lettersWithout(2));
  const url = new URL("/letters", await scope.origin());
  assert.equal(lettersIn(await (await fetch(url)).text()), "ac");
  await scope.reset();
  await assert.rejects(fetch(url));
});

test("SSE_CHAOS_SEED seeds a profile that has no seed", async (t) => {
  t.after(() => delete process.env.SSE_CHAOS_SEED);
  process.env.SSE_CHAOS_SEED = "12";
  const scope = createClient({ url: proxy.url }).newScope();
  assert.equal((await scope.inject("rules: []")).seed, 12);
  assert.equal((await scope.inject({}, { defaultSeed: 0 })).seed, 0);
  assert.equal((await scope.inject("seed: 3")).seed, 3);

  process.env.SSE_CHAOS_SEED = "twelve";
  assert.throws(() => createClient(), /SSE_CHAOS_SEED must be a whole number/);
});

test("forward mode's calls say so if the proxy is not in it", async () => {
  await assert.rejects(client.newScope().forwardEnv(), {
    code: "not_forwarding",
    message: /--intercept/,
  });
});
