"use strict";

const TRIES = 5;

/**
 * Reads something from a page. A navigation destroys the context of a read that is under way, so
 * a failed read is tried again, in the new document.
 * @template Value
 * @param {() => Promise<Value>} read
 * @returns {Promise<Value>}
 */
async function acrossNavigations(read) {
  for (let tried = 1; tried < TRIES; tried++) {
    try {
      return await read();
    } catch {
      // The last try reports an error that does not go away.
    }
  }
  return read();
}

/** @param {{ evaluate(script: string): Promise<unknown> }} page */
async function userAgentIn(page) {
  return String(await acrossNavigations(() => page.evaluate("navigator.userAgent")));
}

module.exports = { acrossNavigations, userAgentIn };
