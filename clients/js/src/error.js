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

module.exports = { ChaosError };
