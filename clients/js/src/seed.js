"use strict";

const { ChaosError } = require("./error");

/**
 * The value of SSE_CHAOS_SEED, if it is set.
 * @param {string | undefined} text
 */
function readSeed(text) {
  if (!text?.trim()) return undefined;
  if (/^[-+]?\d+$/.test(text.trim()) && Number.isSafeInteger(Number(text))) return Number(text);
  throw new ChaosError(
    "bad_argument",
    `SSE_CHAOS_SEED must be a whole number of up to 15 digits, but it is ${JSON.stringify(text)}.`,
  );
}

const randomSeed = () => Math.floor(Math.random() * 2 ** 31);

/**
 * The text that tells a person how to run a test again with the same faults.
 * @param {string} assignment
 * @param {string[]} command
 */
function repeatText(assignment, command) {
  const quoted = command.map((word) =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`,
  );
  return `To get the same faults again: ${assignment} ${quoted.join(" ")}`;
}

module.exports = { randomSeed, readSeed, repeatText };
