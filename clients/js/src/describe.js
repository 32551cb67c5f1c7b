"use strict";
// The parts of the message for a `waitFor` that timed out.

const { printable } = require("./printable");

/** @import { LogEntry, ProfileStatus } from "../types" */

const MOST_LINES = 10;
/** @type {(keyof Extract<import("../types").Rule, { fault: "drop" }>)[]} */
const SELECTORS = [
  "urlPattern", "method", "hostname", "queryParams", "hasHeaders", "bodyContains", "requestJson",
  "attempt", "eventType", "kind", "dataContains", "json",
];

/** @param {ProfileStatus["rules"]} rules */
function describeCounts(rules) {
  const lines = rules.map((rule) => {
    const selectors = SELECTORS.filter((key) => rule[key] != null).map((key) => [key, rule[key]]);
    return `${rule.name} ${JSON.stringify(Object.fromEntries(selectors))}: matched ${rule.matched}, fired ${rule.fired}`;
  });
  return section("Rules", lines);
}

/** @param {LogEntry[]} entries */
function describeUnapplied(entries) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { type, rule, detail } of entries) {
    const line = [type, rule && `from ${rule}`, detail.reason && `(${detail.reason})`]
      .filter(Boolean)
      .join(" ");
    counts.set(line, (counts.get(line) ?? 0) + 1);
  }
  const lines = Array.from(counts, ([line, count]) => `${count} of ${line}`);
  return section("Not applied (to wait for these, pass applied: false)", lines);
}

/**
 * @param {string} title
 * @param {string[]} lines
 */
function section(title, lines) {
  if (lines.length === 0) return `${title}: none`;
  const more = lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more`] : [];
  return [`${title}:`, ...lines.slice(0, MOST_LINES), ...more].map(printable).join("\n  ");
}

module.exports = { describeCounts, describeUnapplied };
