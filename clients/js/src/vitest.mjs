// An ES module, since Vitest cannot be required.

import fs from "node:fs/promises";
import path from "node:path";
import { test as base } from "vitest";
import { createClient } from "./client.js";
import { readEvidence } from "./evidence.js";
import { createFixture } from "./fixture.js";
import { CLIENT_OPTIONS, checkOptions } from "./options.js";
import { plainPattern, randomSeed, readSeed, repeatText } from "./seed.js";

export { expect } from "vitest";
export { ChaosError } from "./error.js";

/** @import { RunnerTestCase } from "vitest" */
/** @import { ChaosFixture, ChaosScope } from "../types/vitest.mjs" */

const EVIDENCE_FOLDER = "test-results/sse-chaos";

/** @type {WeakMap<RunnerTestCase, number[]>} A test's seed for each of its `repeats`. */
const seeds = new WeakMap();

/**
 * The options are not a fixture, since in Vitest 1 other fixtures would not see an override of it.
 * @type {typeof import("../types/vitest.mjs").createTest}
 */
export const createTest = (options = {}) => {
  const { strict, ...proxy } = checkOptions(options, [...CLIENT_OPTIONS, "strict"]);
  return base.extend({
    /** @type {(context: { task: RunnerTestCase }, use: (chaos: ChaosFixture) => Promise<void>) => Promise<void>} */
    chaos: async ({ task }, use) => {
      const defaultSeed = seedOf(task);
      const scope = createClient(proxy).newScope(task.name);
      await scope.inject({}, { defaultSeed, holdAudit: true });
      try {
        const { chaos, verdict } = await createFixture(scope, { defaultSeed, strict });
        await use(chaos);
        if (task.result?.state !== "skip") await report(scope, await verdict(), task);
      } finally {
        // The proxy drops an idle scope by itself, and this must not hide the test's own error.
        await scope.reset({ dropAudit: true }).catch(() => {});
      }
    },
  });
};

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
 * @param {import("./verdict.js").Verdict} verdict
 * @param {RunnerTestCase} task
 */
async function report(scope, { failure, warning }, task) {
  const failed = task.result?.state === "fail";
  const finding = failure?.message ?? warning;
  if (failure || (failed && !task.fails)) console.warn(await saveEvidence(scope, task));
  if (failure && (!failed || task.fails)) {
    task.fails = false; // or test.fails would take this for the failure that it expects
    // If a teardown throws, Vitest skips the other fixtures' teardowns, and fails each retry too.
    task.context.expect.soft(failure.code, `${failure.message}\nThe audit's result`).toBe("ok");
  } else if (finding) {
    console.warn(finding);
  }
}

/**
 * Saves a failed test's evidence, and returns the text that says where it is and how to repeat it.
 * @param {ChaosScope} scope
 * @param {RunnerTestCase} task
 */
async function saveEvidence(scope, task) {
  const file = path.relative(".", task.file.filepath).replaceAll(path.sep, "/");
  const command = ["npx", "vitest", "run", file, `--testNamePattern=${plainPattern(task.name)}$`];
  const repeat = repeatText(seedOf(task), command, process);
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
