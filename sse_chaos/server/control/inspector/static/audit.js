// The audit's problems: the faults that were asked for and did not happen.

import { byId, html, refill, setText } from "./dom.js";
import { counted } from "./words.js";

/** @import { AuditProblem } from "./types" */

const SHOWN = 200;

/**
 * Whether it says only that nothing has matched, which is no news before a stream has come.
 * @param {AuditProblem} problem
 */
export const awaitsTraffic = ({ code }) => code === "never_matched";

/**
 * @param {AuditProblem[]} problems
 * @param {number} total of the scope, which may be more
 */
export function showAudit(problems, total = problems.length) {
  const messages = problems.slice(0, SHOWN).map(({ message }) => message);
  if (total > messages.length) messages.push(`And ${counted(total - messages.length, "more problem")}.`);
  byId("audit").hidden = total === 0;
  setText(byId("audit-title"), `Audit: ${counted(total, "problem")}`);
  refill(byId("problems"), messages, () => messages.map((message) => html("li", {}, message)));
}
