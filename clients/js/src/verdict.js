"use strict";
// The proxy decides whether a test's faults happened. This asks it, and words the answer.

const { ChaosError } = require("./error");

/**
 * @typedef {object} Verdict Empty if the faults happened.
 * @property {ChaosError} [failure] The error that must fail the test.
 * @property {string} [warning] What to print instead, for a test with `strict: false`.
 */

const OPT_OUT = "To get a warning instead of a failure, set `strict: false`.";

/**
 * It never throws. A proxy that gives no answer is a failure too.
 * @param {import("../types").ChaosScope} scope
 * @param {boolean} [strict]
 * @returns {Promise<Verdict>}
 */
async function readVerdict(scope, strict = true) {
  try {
    await scope.assertApplied();
    return {};
  } catch (error) {
    const { code, message, details } = /** @type {ChaosError} */ (error);
    const text =
      code === "unapplied"
        ? message
        : `It is not known whether this test's faults happened. ${message}`;
    if (!strict) return { warning: text };
    return { failure: new ChaosError(code, `${text}\n${OPT_OUT}`, { details }) };
  }
}

module.exports = { readVerdict };
