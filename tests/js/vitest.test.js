// How the Vitest fixture ends a test, seen from outside the runner.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import { createClient } from "sse-chaos";
import { ROOT } from "../browser/harness/package.js";
import { startProxy } from "../browser/harness/proxy.js";
import { lettersIn, startSite } from "../browser/harness/site.js";
import { runCommand } from "./command.js";

const cwd = path.join(ROOT, "tests/js/vitest");
const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos-"));
const gone = await startSite();
const proxy = await startProxy("serve", "--intercept", `api.test=${gone.url}`);
gone.stop();
const client = createClient({ url: proxy.url });
after(async () => {
  await proxy.stop();
  for (const folder of [scratch, path.join(cwd, "test-results")])
    fs.rmSync(folder, { recursive: true, force: true });
});

async function run(command) {
  const REPORT = path.join(scratch, "report.json");
  const { output } = await runCommand(
    ["sh", "-c", `${command} --reporter=default --reporter=json --outputFile="$REPORT"`],
    { cwd, env: { SSE_CHAOS_URL: proxy.url, ABSENT_URL: gone.url, SECRET: "hunter2", REPORT } },
  );
  const [{ assertionResults }] = JSON.parse(fs.readFileSync(REPORT, "utf8")).testResults;
  assert.notEqual(assertionResults.length, 0, output);
  const results = assertionResults.map(({ title, status, failureMessages }) => [
    title,
    { status, errors: failureMessages },
  ]);
  return { output, results: Object.fromEntries(results) };
}

const { output, results } = await run("vitest run");
const scopesLeft = (await client.scopes()).map(({ scope }) => scope);
const assertPassed = (title) => assert.deepEqual(results[title], { status: "passed", errors: [] });
function assertFailed(title, message) {
  const { status, errors } = results[title];
  assert.deepEqual([status, errors.length], ["failed", 1], output);
  assert.match(errors[0], message);
}

test("concurrent tests each get their own faults", () => {
  ["gets bc", "gets ac"].forEach(assertPassed);
});

test("chaos.env sends a program through the test's scope", () => {
  assertPassed("gives env to a program");
});

test("it is strict by default, even about a problem from before a reset", () => {
  assertFailed("is strict", /drop-1.*20[^]*optional: true/);
  assertFailed("is strict when extended", /drop-1.*20/);
  assert.match(output, /^own fixture torn down/m);
  assertFailed("is strict and resets", /drop-1/);
});

test("without strict, a problem is a warning", () => {
  ["opts out for one profile", "opts out for a file"].forEach(assertPassed);
  assert.match(output, /drop-1.*21/);
});

test("the audit explains a failure without adding one, and leaves a skipped test alone", () => {
  assertFailed("fails before its fault", /its own error/);
  assert.match(output, /did not happen:\n.*unreached/);
  assert.match(results["skips"].status, /skipped|pending/);
});

test("test.fails does not excuse a fault that never happened", () => {
  assertPassed("is expected to fail");
  assertFailed("is expected to fail, and only its audit does", /drop-1.*20/);
  const { status, errors } = results["is expected to fail, and does with no fault"];
  assert.equal(status, "failed");
  assert.match(errors.join(), /drop-1.*20/);
});

test("a failure leaves files that repeat it, and hold no secret", async () => {
  const folder = path.join(cwd, output.match(/ are in (\S+fails-by-itself\S+)/)[1]);
  const read = (name) => fs.readFileSync(path.join(folder, name), "utf8");
  assert.equal(read("chaos-seed"), "77");
  assert.match(read("chaos-timeline.html"), /drop-1/);
  assert.doesNotMatch(fs.readdirSync(folder).map(read).join() + output, /hunter2/);
  const scope = client.newScope();
  await scope.inject(read("chaos-frozen.yaml"));
  assert.equal(lettersIn(await (await fetch(`${scope.url}/letters`)).text()), "ac");
  assert.doesNotMatch(output, / are in \S+(gets|opts-out|skips)/);
});

test("a seed lasts over a test's retries, and the printed command repeats it", async () => {
  const seedsOf = ({ results }) =>
    results["has no seed (it's $1)"].errors.map((error) => error.match(/seed (\d+)/)[1]);
  const retried = await run("vitest run --retry=1 -t 'has no seed|in a retry'");
  assert.equal(retried.results["meets its fault in a retry"].status, "passed");
  const [seed, again] = seedsOf(retried);
  assert.equal(again, seed);
  assert.notEqual(seedsOf({ results })[0], seed);
  assert.deepEqual(seedsOf(await run(retried.output.match(/faults again: (.*no.seed.*)/)[1])), [seed]);
});

test("only a test that uses chaos needs a proxy", () => {
  assertPassed("needs no proxy");
  assertFailed("has no proxy", /Cannot reach.*sse-chaos serve/);
});

test("no scope is left behind", () => {
  // Early Vitest tears down no fixture of a test that skips itself.
  assert.deepEqual(
    scopesLeft.filter((id) => !id.startsWith("skips-")),
    ["default"],
  );
});
