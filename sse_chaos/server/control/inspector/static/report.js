// The page as a saved report: it reads what the proxy wrote into the file, and acts on nothing.

import { keepSpelling } from "./api.js";
import { showAudit } from "./audit.js";
import { showConduct } from "./conduct.js";
import { byId, setText } from "./dom.js";
import { count, RequestList } from "./request-list.js";
import { showRules } from "./rule-list.js";
import { StreamView } from "./stream-view.js";
import { offerThemes } from "./theme.js";
import { counted } from "./words.js";

/** @import { Detail, Side, Tally } from "./types" */

/** @type {(kind: string, reviver?: typeof keepSpelling) => any[]} */
const blocks = (kind, reviver) =>
  [...document.querySelectorAll(`script.${kind}-data`)].map((block) => JSON.parse(block.textContent ?? "", reviver));

const [about] = blocks("about", keepSpelling);
/** @type {(Detail & { bytes: Record<Side, string> })[]} */
const requests = blocks("request").sort((a, b) => parseInt(a.id) - parseInt(b.id) || a.id.length - b.id.length);
const requestsById = new Map(requests.map((request) => [request.id, request]));

/** @type {Map<string, Tally>} */
const tallies = new Map();
for (const { id, faults } of requests) {
  for (const { fault, applied } of faults) if (applied) count(tallies, id, fault);
}

/** @type {Map<string, Uint8Array>} */
const decoded = new Map();
const view = new StreamView(async ({ id }, side) => {
  const key = `${id} ${side}`;
  const bytes =
    decoded.get(key) ?? Uint8Array.from(atob(requestsById.get(id)?.bytes[side] ?? ""), (byte) => byte.charCodeAt(0));
  decoded.set(key, bytes);
  return bytes;
});
const showCurrent = () => view.show(requestsById.get(list.current?.id ?? "") ?? null, about.logLost);
const list = new RequestList(showCurrent);

for (const element of document.querySelectorAll("[data-live]")) element.remove();
document.title = `${about.scope} · sse-chaos report`;
setText(
  byId("about"),
  `Report on scope ${about.scope} · seed ${JSON.stringify(about.seed)} · ${new Date(about.madeAt).toLocaleString()}`,
);
offerThemes();
showRules(blocks("rule", keepSpelling), about.streamed, about.rulesSeen);
showAudit(about.problems, about.problemsSeen);
showConduct(about.findings, (id) => list.choose(id));
const missing = about.requestsSeen - requests.length;
list.show(requests, tallies, missing > 0 ? `Left out of this report: ${counted(missing, "request")}.` : "");
showCurrent();
