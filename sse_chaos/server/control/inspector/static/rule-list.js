// The scope's rules, with how often each matched and fired.

import { html, refill, setText, span } from "./dom.js";
import { glyph } from "./glyphs.js";
import { counted, number, options } from "./words.js";

/** @import { RuleStatus } from "./types" */

const SHOWN = 200;

/**
 * @param {RuleStatus} rule
 * @param {boolean} streamed
 */
function ruleRow(rule, streamed) {
  const title = `${rule.name}\n${options(rule, ["name", "matched", "fired"])}`;
  const name = html("th", { scope: "row", class: "clips", title }, glyph(rule.fault), span("unseen", `${rule.fault}: `), rule.name);
  if (streamed && rule.matched === 0)
    return html("tr", { class: "unmatched" }, name, html("td", { colspan: 2 }, span("flag", "never matched")));
  return html(
    "tr",
    {},
    name,
    html("td", {}, number(rule.matched)),
    html("td", {}, rule.fired || !rule.matched ? number(rule.fired) : span("flag", "never")),
  );
}

/**
 * Those that never matched come first, where they cannot be missed.
 * @param {RuleStatus[]} rules
 * @param {boolean} streamed whether the rules have met a stream; until then none is called unmatched
 * @param {number} total of the scope, which may be more
 */
export function showRules(rules, streamed, total = rules.length) {
  const sorted = streamed ? rules.toSorted((a, b) => Math.sign(a.matched) - Math.sign(b.matched)) : rules;
  const shown = sorted.slice(0, SHOWN);
  refill("rules", [shown, streamed], () => shown.map((rule) => ruleRow(rule, streamed)));
  const more = total > shown.length ? `And ${counted(total - shown.length, "more rule")}.` : "";
  setText("rules-note", total ? more : "No rules: streams pass untouched.");
}
