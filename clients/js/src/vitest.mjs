// An ES module, since Vitest cannot be required.

import fs from "node:fs/promises";
import path from "node:path";
import { test as base } from "vitest";
import { createClient } from "./client.js";
import { readEvidence } from "./evidence.js";
import { createFixture } from "./fixture.js";
import { randomSeed, readSeed, repeatText } from "./seed.js";
import { AuditJudge } from "./judge.js";

export { expect } from "vitest";
export { ChaosError } from "./error.js";

/** @import { RunnerTestCase } from "vitest" */
/** @import { ChaosFixture, ChaosScope } from "../types/vitest.mjs" */

const EVIDENCE_FOLDER = "test-results/sse-chaos";
const OPT_IN = "With { strict: true }, this would fail the test.";

/** @type {WeakMap<RunnerTestCase, number[]>} A test's seed for each of its `repeats`. */
const seeds = new WeakMap();

/**
 * Options are no fixture of their own, since early Vitest ignores an override in its dependents.
 * @type {typeof import("../types/vitest.mjs").createTest}
 */
export const createTest = (options = {}) =>
  base.extend({
    /** @type {(context: { task: RunnerTestCase }, use: (chaos: ChaosFixture) => Promise<void>) => Promise<void>} */
    chaos: async ({ task }, use) => {
      const seed = seedOf(task);
      const scope = createClient(options).newScope(task.name);
      await scope.inject({}, { defaultSeed: seed });
      try {
        const judge = new AuditJudge(scope);
        judge.configure({ strict: true });
        judge.configure(options);
        await use(await createFixture(scope, judge, seed));
        if (task.result?.state !== "skip") await report(scope, judge, task);
      } finally {
        // The proxy drops an idle scope by itself, and this must not hide the test's own error.
        await scope.reset().catch(() => {});
      }
    },
  });

export const test = createTest();

/**
 * One seed for all the tries of a test, which Vitest runs with the same task.
 * @param {RunnerTestCase} task
 */
function seedOf(task) {
  const drawn = seeds.get(task) ?? [];
  seeds.set(task, drawn);
  const repeat = task.result?.repeatCount ?? 0;
  return (drawn[repeat] ??= readSeed(process.env.SSE_CHAOS_SEED) ?? randomSeed());
}

/**
 * Fails a passing test if the audit says so, and leaves evidence of any test that fails.
 * @param {ChaosScope} scope
 * @param {AuditJudge} judge
 * @param {RunnerTestCase} task
 */
async function report(scope, judge, task) {
  const failed = task.result?.state === "fail";
  const { failure, warning } = await judge.conclude();
  const finding = failure?.message ?? warning;
  if (failure || (failed && !task.fails)) console.warn(await saveEvidence(scope, task));
  if (failure && (!failed || task.fails)) {
    task.fails = false; // or test.fails would take this for the failure that it expects
    // If a teardown throws, Vitest skips the other fixtures' teardowns, and fails each retry too.
    task.context.expect.soft(failure.code, `${failure.message}\nThe audit's result`).toBe("ok");
  } else if (finding) {
    console.warn(failed ? finding : `${finding}\n${OPT_IN}`);
  }
}

/**
 * Returns the text that says where it is, and how to repeat the test.
 * @param {ChaosScope} scope
 * @param {RunnerTestCase} task
 */
async function saveEvidence(scope, task) {
  const file = path.relative(".", task.file.filepath).replaceAll(path.sep, "/");
  const pattern = `${task.name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")}$`;
  const command = ["npx", "vitest", "run", file, `--testNamePattern=${pattern}`];
  const repeat = repeatText(`SSE_CHAOS_SEED=${seedOf(task)}`, command);
  const parts = [...(await readEvidence(scope)), { name: "chaos-repeat", body: repeat }];
  const folder = path.join(EVIDENCE_FOLDER, scope.id);
  try {
    await fs.mkdir(folder, { recursive: true });
    for (const { name, body } of parts) await fs.writeFile(path.join(folder, name), body);
  } catch (error) {
    return `${repeat}\nThe seed, log, frozen profile and timeline could not be saved: ${error}`;
  }
  return `${repeat}\nThe seed, log, frozen profile and timeline are in ${folder}`;
}
