// The findings on the client's conduct, each with the way to its requests.

import { byId, html, refill, setText, span } from "./dom.js";
import { counted } from "./words.js";

/** @import { ConductFinding } from "./types" */

const SHOWN = 200;
const SHOWN_REQUESTS = 4;

/** @type {(finding: ConductFinding, onPick: (request: string) => void) => HTMLElement} */
function line({ code, required, requests, message }, onPick) {
  const buttons = requests.slice(0, SHOWN_REQUESTS).map((id) => {
    const button = html("button", { "aria-label": `Show request ${id}` }, id);
    button.onclick = () => onPick(id);
    return button;
  });
  const more = requests.length - buttons.length;
  return html(
    "li",
    {},
    span(required ? "warning" : "quiet", required ? code : `${code} (advice)`),
    ` ${message}. `,
    span("quiet", requests.length > 1 ? "Requests" : "Request"),
    ...buttons,
    more > 0 && span("quiet", ` and ${more} more`),
  );
}

/**
 * @param {ConductFinding[]} findings
 * @param {(request: string) => void} onPick
 */
export function showConduct(findings, onPick) {
  const shown = findings.slice(0, SHOWN);
  byId("conduct").hidden = findings.length === 0;
  setText(byId("conduct-title"), `Client's conduct: ${counted(findings.length, "finding")}`);
  refill(byId("findings"), shown, () => shown.map((finding) => line(finding, onPick)));
}
