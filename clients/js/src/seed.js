"use strict";

const { badArgument } = require("./error");

/**
 * The value of SSE_CHAOS_SEED, if it is set.
 * @param {string | undefined} text
 */
function readSeed(text) {
  if (!text?.trim()) return undefined;
  if (/^[-+]?\d+$/.test(text.trim()) && Number.isSafeInteger(Number(text))) return Number(text);
  throw badArgument(
    `SSE_CHAOS_SEED must be a whole number of up to 15 digits, but it is ${JSON.stringify(text)}.`,
  );
}

const randomSeed = () => Math.floor(Math.random() * 2 ** 31);

/**
 * A regular expression for the text, in which `.` stands for whatever a shell might act on.
 * @param {string} text
 */
const plainPattern = (text) => text.replace(/[^\p{L}\p{N}_/-]/gu, (sign) => ".".repeat(sign.length));

/**
 * The text that tells a person how to run a test again with the same faults.
 * @param {number} seed
 * @param {string[]} command
 * @param {{ platform: string, variable?: string }} where
 */
function repeatText(seed, command, { platform, variable = "SSE_CHAOS_SEED" }) {
  /** @type {(quote: (word: string) => string) => string} */
  const line = (quote) =>
    command.map((word) => (/^[\w+=:./-]+$/.test(word) ? word : quote(word))).join(" ");
  const posix = `${variable}=${seed} ${line((word) => `'${word.replaceAll("'", "'\\''")}'`)}`;
  if (platform !== "win32") return `To get the same faults again: ${posix}`;
  return [
    "To get the same faults again:",
    `  PowerShell: $env:${variable}=${seed}; ${line((word) => `'${word.replaceAll("'", "''")}'`)}`,
    `  cmd: set ${variable}=${seed}&& ${line((word) => `"${word.replaceAll('"', '""')}"`)}`,
    `  Git Bash: ${posix}`,
  ].join("\n");
}

module.exports = { plainPattern, randomSeed, readSeed, repeatText };
