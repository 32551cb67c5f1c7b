"use strict";
// Cypress's own proxy passes on no response head until the body's first byte, and swallows a
// `100 Continue`. So a connection that breaks before then looks like a stale socket to the browser,
// which sends the request again without telling the page.

const { printable } = require("../printable");

/** @typedef {import("../../types").ProfileStatus["rules"][number]} RuleStatus */

const RESENT =
  "the browser silently sends a request again if it breaks before the first event. Break the " +
  "stream later, or use `respond`.";
const HEAD_HELD = "a stall before the stream's first event holds the response's head back too.";

/**
 * A warning for each rule whose effect Cypress may hide from the page.
 * @param {RuleStatus[]} rules
 */
function hiddenFaults(rules) {
  return rules.flatMap((rule) => {
    const effect = hiddenEffect(rule);
    return effect ? [`Cypress may hide the rule ${printable(rule.name)}: ${effect}`] : [];
  });
}

/** @param {RuleStatus} rule */
function hiddenEffect(rule) {
  const breaks = rule.end !== undefined && rule.end !== "clean" && rule.end !== "none";
  if (rule.fault === "refuse") return RESENT;
  if (rule.fault === "close" && breaks && rule.afterMs === 0) return RESENT;
  if (!countsFirst(rule)) return undefined;
  if (rule.fault === "close" && breaks && rule.when === "before") return RESENT;
  if (rule.fault === "truncate" && breaks && /^0%?$/.test(String(rule.keep))) return RESENT;
  if (rule.fault === "stall" && rule.when !== "after") return HEAD_HELD;
  return undefined;
}

/**
 * True if the rule's counting keys let it act on the first event that it matches.
 * @param {RuleStatus} rule
 */
function countsFirst({ onNth, everyNth, afterN }) {
  return [onNth ?? everyNth ?? 1].flat().includes(1) && !afterN;
}

module.exports = { hiddenFaults };
