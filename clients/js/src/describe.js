"use strict";
// The messages for a test whose faults did not happen.

const { printable } = require("./printable");

/** @import { AuditProblem, LogEntry, ProfileStatus, RequestSummary } from "../types" */

const MOST_LINES = 10;
const SELECTORS = [
  ...["urlPattern", "method", "hostname", "queryParams", "headers", "bodyContains", "requestJson"],
  ...["attempt", "eventType", "kind", "dataContains", "json"],
];

/** @param {ProfileStatus["rules"]} rules */
function describeCounts(rules) {
  const lines = rules.map((rule) => {
    const selectors = Object.entries(rule).filter(
      ([key, value]) => SELECTORS.includes(key) && value !== null,
    );
    return `${rule.name} ${JSON.stringify(Object.fromEntries(selectors))}: matched ${rule.matched}, fired ${rule.fired}`;
  });
  return section("Rules", lines);
}

/** @param {AuditProblem[]} problems */
function describeProblems(problems) {
  return section(
    "The sse-chaos audit found problems",
    problems.map(({ message }) => message),
  );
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
 * @param {{ proxyUrl: string, problems: AuditProblem[], tagged: RequestSummary[], untagged: RequestSummary[] }} seen
 */
function describeUnmatched({ proxyUrl, problems, tagged, untagged }) {
  return [
    "None of this test's sse-chaos rules matched anything, so it ran without faults.",
    describeProblems(problems),
    section("Requests of this test", requestLines(tagged)),
    section("Requests with no tag, from any test", requestLines(untagged)),
    tagged.some((request) => request.stream)
      ? "Compare the rules' selectors with the URLs and event names above."
      : `No stream of this test came through the proxy. Point the app at ${proxyUrl}, inject before the stream ` +
        "opens, and wait for it. If the stream is listed with no tag, a backend sent it: give the profile a `claim`.",
  ].join("\n");
}

/**
 * One line for each distinct request: streams first, and the newest first.
 * @param {RequestSummary[]} requests
 */
function requestLines(requests) {
  const ordered = [...requests].reverse().sort((a, b) => Number(b.stream) - Number(a.stream));
  const lines = ordered.map(({ method, url, stream, eventTypes }) =>
    stream ? `${method} ${url} (events: ${eventTypes.join(", ") || "none"})` : `${method} ${url}`,
  );
  return [...new Set(lines)];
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

module.exports = { describeCounts, describeProblems, describeUnapplied, describeUnmatched };
