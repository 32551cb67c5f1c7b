"use strict";

class ChaosError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {{ status?: number, details?: unknown[], cause?: unknown }} [extra]
   */
  constructor(code, message, { status, details = [], cause } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = "ChaosError";
    this.code = code;
    this.status = status;
    this.details = details;
  }
}

/** @param {string} message */
const badArgument = (message) => new ChaosError("bad_argument", message);

module.exports = { ChaosError, badArgument };
