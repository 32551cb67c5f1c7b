"use strict";

const { writeFile } = require("node:fs/promises");
const { describeProblems } = require("../describe");
const { ChaosError } = require("../error");
const { readEvidence } = require("../evidence");
const { ignoreUnknownScope } = require("../scope");
const { attachRepeat } = require("./seed");

/** @import { TestInfo } from "@playwright/test" */
/** @import { AuditProblem, ChaosScope, StrictOption, UnmatchedOption } from "../../types/playwright" */

const OPT_OUT = "If that is expected, pass { allowUnmatched: true } to chaos.inject.";
const OPTIONAL = "A rule that need not take effect can say `optional: true`.";
const OPT_IN = "With chaosOptions: { strict: true }, this would fail the test.";

/** Decides, from the audit of a test's scope, whether the test fails, is warned, or passes. */
class Verdict {
  #scope;
  #strict = false;
  #allowUnmatched = false;
  /** @type {AuditProblem[] | undefined} What the audit held when the test reset its scope. */
  #beforeReset;

  /** @param {ChaosScope} scope */
  constructor(scope) {
    this.#scope = scope;
  }

  /**
   * Later options win over earlier ones, and within one set `strict` wins.
   * @param {StrictOption & UnmatchedOption} options
   */
  configure({ strict, allowUnmatched }) {
    this.#strict = strict ?? (this.#strict && !allowUnmatched);
    this.#allowUnmatched = allowUnmatched ?? this.#allowUnmatched;
  }

  /** Keeps the problems so far, which a reset is about to wipe from the proxy. */
  async keepProblems() {
    this.#beforeReset = (await this.audit()).problems;
  }

  /** The proxy's audit, with the problems from before any reset. */
  async audit() {
    const now = await this.#scope
      .audit()
      .catch((error) => (this.#beforeReset ? ignoreUnknownScope(error) : Promise.reject(error)));
    const problems = [...(this.#beforeReset ?? []), ...(now?.problems ?? [])];
    return { ok: problems.length === 0, problems };
  }

  async assertApplied() {
    const { ok, problems } = await this.audit();
    if (ok) return;
    const message = `${describeProblems(problems)}\n${OPTIONAL}`;
    throw new ChaosError("unapplied", message, { details: problems });
  }

  /**
   * Throws if a passing test must fail, and leaves evidence with any test that fails.
   * @param {TestInfo} testInfo
   */
  async conclude(testInfo) {
    const failure = await this.#assert().then(
      () => undefined,
      (/** @type {ChaosError} */ error) => error,
    );
    if (failure || testInfo.status !== testInfo.expectedStatus) {
      attachRepeat(testInfo);
      await attachEvidence(this.#scope, testInfo);
    }
    if (failure && testInfo.status === "passed") throw failure;
    const finding = failure?.message ?? (await this.#warning());
    if (!finding) return;
    if (testInfo.status === "passed") {
      testInfo.annotations.push({ type: "warning", description: finding });
      console.warn(`${testInfo.titlePath.join(" › ")}\n${finding}\n${OPT_IN}`);
    } else {
      const name = failure?.code === "unmatched" ? "chaos-unmatched" : "chaos-audit";
      await testInfo.attach(name, { body: finding, contentType: "text/plain" });
    }
  }

  async #assert() {
    if (this.#strict) return this.assertApplied();
    if (this.#allowUnmatched) return;
    await this.#scope.assertMatched().catch((error) => {
      if (error.code === "unmatched") error.message += `\n${OPT_OUT}`;
      throw error;
    });
  }

  /** The problems that did not fail the test, unless it expects to match nothing. */
  async #warning() {
    const { problems } = await this.audit().catch(() => ({ problems: [] }));
    const expected =
      this.#allowUnmatched && problems.some(({ code }) => code === "nothing_matched");
    return problems.length === 0 || expected ? undefined : describeProblems(problems);
  }
}

/**
 * @param {ChaosScope} scope
 * @param {TestInfo} testInfo
 */
async function attachEvidence(scope, testInfo) {
  for (const { name, contentType, body } of await readEvidence(scope)) {
    if (contentType === "text/plain") {
      await testInfo.attach(name, { body, contentType });
    } else {
      // As a file, so that terminal reporters print where it is.
      const path = testInfo.outputPath(name);
      await writeFile(path, body);
      testInfo.attachments.push({ name, path, contentType });
    }
  }
}

module.exports = { Verdict };
