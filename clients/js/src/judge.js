"use strict";

const { describeProblems } = require("./describe");
const { ChaosError } = require("./error");
const { ignoreUnknownScope } = require("./scope");

/** @import { AuditProblem, ChaosScope, StrictOption, UnmatchedOption } from "../types" */

const OPT_OUT = "If that is expected, pass { allowUnmatched: true } to chaos.inject.";
const OPTIONAL = "A rule that need not take effect can say `optional: true`.";

/** Decides, from the audit of a test's scope, whether the test fails, is warned, or passes. */
class AuditJudge {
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

  get strict() {
    return this.#strict;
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
   * The error that must fail the test, or else a warning about lesser problems, or neither.
   * @returns {Promise<{ failure?: ChaosError, warning?: string }>}
   */
  async conclude() {
    try {
      await this.#assert();
    } catch (error) {
      return { failure: /** @type {ChaosError} */ (error) };
    }
    return { warning: await this.#warning() };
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

module.exports = { AuditJudge };
