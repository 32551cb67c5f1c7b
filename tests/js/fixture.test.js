// How the Playwright fixture ends a test, seen from outside the runner.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { chromium } from "@playwright/test";
import { createClient } from "sse-chaos";
import { CHROMIUM, CHROMIUM_ARGS, skipWithout } from "../browser/harness/chromium.js";
import { startProxy } from "../browser/harness/proxy.js";
import { lettersIn, startSite } from "../browser/harness/site.js";
import { runCommand } from "./command.js";

const specsOf = (suite) => [...(suite.specs ?? []), ...(suite.suites ?? []).flatMap(specsOf)];

describe("the chaos fixture", { skip: skipWithout({ CHROMIUM }) }, () => {
  let proxy, output, results, scopesLeft;

  before(async () => {
    proxy = await startProxy("demo");
    output = fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos-"));
    const gone = await startSite();
    gone.stop();
    const { stdout } = await runCommand(
      ["playwright", "test", "outcomes", "-c", "tests/js/failing", "--output", output],
      {
        env: { SSE_CHAOS_URL: proxy.url, ABSENT_URL: gone.url, SECRET: "Bearer hunter2" },
      },
    );
    results = Object.fromEntries(
      specsOf(JSON.parse(stdout)).map(({ title, tests: [{ annotations, results, status }] }) => [
        title,
        { annotations, outcome: status, ...results[0] },
      ]),
    );
    scopesLeft = await createClient({ url: proxy.url }).scopes();
  });
  after(async () => {
    await proxy.stop();
    fs.rmSync(output, { recursive: true });
  });

  function attached(title, name) {
    const attachment = results[title].attachments.find((each) => each.name === name);
    assert.ok(attachment, `no ${name} in ${JSON.stringify(results[title].attachments)}`);
    return String(
      attachment.path ? fs.readFileSync(attachment.path) : Buffer.from(attachment.body, "base64"),
    );
  }

  test("a failure carries the seed, the log and a frozen profile that repeats it", async () => {
    assert.equal(results["fails by itself"].errors.length, 1);
    assert.equal(attached("fails by itself", "chaos-seed"), "77");
    assert.match(attached("fails by itself", "chaos-repeat"), /SSE_CHAOS_SEED=\d+ npx playwright/);
    assert.equal(JSON.parse(attached("fails by itself", "chaos-log.json"))[0].detail.data, "b");

    const scope = createClient({ url: proxy.url }).newScope();
    await scope.inject(attached("fails by itself", "chaos-frozen.yaml"));
    assert.equal(lettersIn(await (await fetch(`${scope.url}/letters`)).text()), "ac");
  });

  test("a failure carries a timeline that opens with no network", async (t) => {
    const browser = await chromium.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
    t.after(() => browser.close());
    const page = await browser.newPage({ offline: true });
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on(
      "request",
      (request) => request.url().startsWith("http") && problems.push(request.url()),
    );
    await page.setContent(attached("fails by itself", "chaos-timeline.html"));
    await page.getByText("/letters").first().waitFor();
    await page.getByText("drop-1").first().waitFor();
    assert.deepEqual(problems, []);
  });

  test("rules that matched nothing fail a passing test, with the likely cause", () => {
    const { status, error } = results["matches nothing"];
    assert.equal(status, "failed");
    assert.match(error.message, /'tokn'[^]*strict: false/);
    assert.equal(attached("matches nothing", "chaos-log.json"), "[]");
  });

  test("rules that matched nothing explain a failure without adding one", () => {
    assert.equal(results["matches nothing and fails by itself"].errors.length, 1);
    assert.match(attached("matches nothing and fails by itself", "chaos-audit"), /'tokn'/);
  });

  test("other tests end as they would have, with nothing attached", () => {
    const titles = ["passes", "opts out for one profile", "opts out for a group", "skips"];
    assert.deepEqual(
      titles.map((title) => results[title].status),
      ["passed", "passed", "passed", "skipped"],
    );
    assert.deepEqual(
      titles.flatMap((title) => results[title].attachments),
      [],
    );
  });

  test("with strict: false, a problem is a warning in the test's output", () => {
    for (const title of ["opts out for a group", "plain: opts out"]) {
      const { status, stderr, annotations } = results[title];
      assert.equal(status, "passed");
      assert.match(stderr[0].text, /opts out[^]*drop-1/);
      assert.match(annotations[0].description, /drop-1/);
    }
    assert.deepEqual(results["passes"].stderr, []);
  });

  test("by default any problem fails a test, even one from before its own reset", () => {
    assert.match(results["is strict"].error.message, /drop-1.*20[^]*optional: true/);
    assert.match(results["is strict and resets"].error.message, /drop-1/);
  });

  test("injectChaos fails a test of plain @playwright/test, however its page ends", () => {
    assert.equal(results["plain: passes"].status, "passed");
    for (const way of ["never removes", "resets and removes", "closes itself"]) {
      const { status, errors } = results[`plain: ${way}`];
      assert.deepEqual([status, errors.length], ["failed", 1], way);
      assert.match(errors[0].message, /drop-1[^]*await injectChaos/);
    }
    assert.equal(attached("plain: never removes", "chaos-log.json"), "[]");
  });

  test("an unknown option is named", () => {
    assert.match(results["has an unknown option"].error.message, /no option `allowUnmatched`/);
  });

  test("test.fail() does not excuse a fault that never happened", () => {
    assert.deepEqual(
      ["2, true", "20, true", "20, false"].map((way) => results[`expects to fail: ${way}`].outcome),
      ["expected", "unexpected", "unexpected"],
    );
  });

  test("no attachment holds a secret", () => {
    assert.match(attached("is strict", "chaos-frozen.yaml"), /authorization/i);
    for (const { name } of results["is strict"].attachments) {
      assert.doesNotMatch(attached("is strict", name), /hunter2/, name);
    }
  });

  test("the calls that steer are steps", () => {
    const { errors, steps } = results["takes steps"];
    assert.deepEqual(errors, []);
    assert.deepEqual(
      steps.map(({ title }) => title),
      ["inject", "waitFor", "step", "release", "trigger"].map((name) => `chaos.${name}`),
    );
  });

  test("a seed lasts over a test's retries, and its report's command repeats it", async () => {
    const env = { SSE_CHAOS_URL: proxy.url };
    const run = async (command) => {
      const { stdout } = await runCommand(["sh", "-c", `${command} --output ${output}/seeds`], {
        env,
      });
      return specsOf(JSON.parse(stdout)).flatMap(({ tests }) => tests.map((each) => each.results));
    };
    const seedsOf = ({ error }) => error.message.match(/\d+/g);
    const [[first, retry], [repeat, itsRetry]] = await run(
      "playwright test seeds -c tests/js/failing --retries 1 --repeat-each 2",
    );
    const [seed] = seedsOf(first);
    assert.deepEqual([...seedsOf(first), ...seedsOf(retry)], Array(4).fill(seed));
    assert.deepEqual(seedsOf(itsRetry), seedsOf(repeat));
    assert.notEqual(seedsOf(repeat)[0], seed);

    const { body } = retry.attachments.find(({ name }) => name === "chaos-repeat");
    const [[again]] = await run(atob(body).replace("To get the same faults again: ", ""));
    assert.deepEqual(seedsOf(again), [seed, seed]);
  });

  test("a test that does not use chaos needs no proxy", () => {
    assert.deepEqual(results["needs no proxy"].errors, []);
  });

  test("an absent proxy is one error that says what to do", () => {
    assert.equal(results["has no proxy"].errors.length, 1);
    assert.match(results["has no proxy"].error.message, /Cannot reach.*sse-chaos serve/);
  });

  test("forward with a proxy that does not forward names the flag to add", () => {
    assert.match(results["cannot forward"].error.message, /not in forward mode.*--intercept/);
  });

  test("a route from https says why it cannot work", () => {
    assert.match(results["routes https"].error.message, /protocols differ/);
  });

  test("no scope is left behind", () => {
    assert.deepEqual(
      scopesLeft.map(({ scope }) => scope),
      ["default"],
    );
  });
});
