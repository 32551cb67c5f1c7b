// What the proxy holds against a scope: the audit's problems, and the findings on the client's conduct.

import { byId, html, refill, setText, span } from "./dom.js";
import { counted } from "./words.js";

/** @import { AuditProblem, ConductFinding } from "./types" */

const SHOWN = 200;
const SHOWN_REQUESTS = 4;

/**
 * @param {AuditProblem[]} problems
 * @param {number} total of the scope, which may be more
 */
export function showAudit(problems, total = problems.length) {
  const messages = problems.slice(0, SHOWN).map(({ message }) => message);
  if (total > messages.length) messages.push(`And ${counted(total - messages.length, "more problem")}.`);
  byId("audit").hidden = total === 0;
  setText("audit-title", `Audit: ${counted(total, "problem")}`);
  refill("problems", messages, () => messages.map((message) => html("li", {}, message)));
}

/**
 * @param {ConductFinding[]} findings
 * @param {(request: string) => void} onPick
 */
export function showConduct(findings, onPick) {
  /** @param {string} id */
  const button = (id) => html("button", { "aria-label": `Show request ${id}`, onclick: () => onPick(id) }, id);
  /** @param {ConductFinding} finding */
  const line = ({ code, required, requests, message }) => [
    required ? span("warning", code) : span("quiet", `${code} (advice)`),
    ` ${message}. `,
    span("quiet", requests.length > 1 ? "Requests" : "Request"),
    ...requests.slice(0, SHOWN_REQUESTS).map(button),
    requests.length > SHOWN_REQUESTS && span("quiet", ` and ${requests.length - SHOWN_REQUESTS} more`),
  ];
  const shown = findings.slice(0, SHOWN);
  byId("conduct").hidden = findings.length === 0;
  setText("conduct-title", `Client's conduct: ${counted(findings.length, "finding")}`);
  refill("findings", shown, () => shown.map((finding) => html("li", {}, ...line(finding))));
}
