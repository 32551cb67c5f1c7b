"use strict";

const { checkOptions } = require("./options");
const { readVerdict } = require("./verdict");

/**
 * The `chaos` fixture that Playwright and Vitest share, and the call that reads its verdict.
 * @param {import("../types").ChaosScope} scope
 * @param {{ defaultSeed: number, strict?: boolean, ownOptions?: string[] }} settings
 *   `ownOptions` are the options of `inject` that the runner reads itself.
 */
async function createFixture(scope, { defaultSeed, strict, ownOptions = [] }) {
  const env = await scope.forwardEnv().catch((/** @type {Error} */ error) => error);
  /** @type {import("../types/fixture").Fixture} */
  const chaos = {
    ...scope,
    getLog: scope.log,
    async inject(profile, options = {}) {
      checkOptions(options, ["strict", "defaultSeed", ...ownOptions]);
      const status = await scope.inject(profile, {
        defaultSeed: options.defaultSeed ?? defaultSeed,
        holdAudit: true,
      });
      strict = options.strict ?? strict;
      return status;
    },
    get env() {
      if (env instanceof Error) throw env;
      return env;
    },
  };
  // Otherwise copying or printing the fixture would throw.
  Object.defineProperty(chaos, "env", { enumerable: false });
  return { chaos, verdict: () => readVerdict(scope, strict) };
}

module.exports = { createFixture };
