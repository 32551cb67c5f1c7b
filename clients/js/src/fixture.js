"use strict";

/**
 * The `chaos` fixture that Playwright and Vitest share: a scope whose calls keep the judge informed.
 * @param {import("../types").ChaosScope} scope
 * @param {import("./judge").AuditJudge} judge
 * @param {number} defaultSeed
 * @returns {Promise<import("../types/fixture").Fixture>}
 */
async function createFixture(scope, judge, defaultSeed) {
  const env = await scope.forwardEnv().catch((/** @type {Error} */ error) => error);
  /** @type {import("../types/fixture").Fixture} */
  const chaos = {
    ...scope,
    getLog: scope.log,
    async inject(profile, options = {}) {
      const status = await scope.inject(profile, { defaultSeed, ...options });
      judge.configure(options);
      return status;
    },
    audit: () => judge.audit(),
    assertApplied: () => judge.assertApplied(),
    async reset(options) {
      await judge.keepProblems();
      await scope.reset(options);
    },
    get env() {
      if (env instanceof Error) throw env;
      return env;
    },
  };
  // So that copying or printing the fixture does not throw.
  return Object.defineProperty(chaos, "env", { enumerable: false });
}

module.exports = { createFixture };
