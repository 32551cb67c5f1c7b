// The page as a saved report: it reads what the proxy wrote into the file, and acts on nothing.

import { offerThemes } from "./address.js";
import { setText } from "./dom.js";
import { fromBase64 } from "./frame-data.js";
import { RequestList } from "./request-list.js";
import { showRules } from "./rule-list.js";
import { tell } from "./story.js";
import { showStream } from "./stream-view.js";
import { showAudit, showConduct } from "./verdicts.js";
import { counted, keepSpelling } from "./words.js";

/** @import { Detail, Side } from "./types" */

/** @type {(kind: string, reviver?: typeof keepSpelling) => any[]} */
const blocks = (kind, reviver) =>
  [...document.querySelectorAll(`script.${kind}-data`)].map((block) => JSON.parse(block.textContent ?? "", reviver));

const [about] = blocks("about", keepSpelling);
/** @type {(Detail & { bytes: Record<Side, string> })[]} */
const requests = blocks("request").sort((a, b) => parseInt(a.id) - parseInt(b.id) || a.id.length - b.id.length);
const list = new RequestList(showCurrent);

function showCurrent() {
  const { current } = list;
  const request = requests.find((each) => each === current);
  if (!request) return showStream(null);
  const sides = { upstream: fromBase64(request.bytes.upstream), delivered: fromBase64(request.bytes.delivered) };
  showStream(tell(request, async (side) => sides[side]), about.logLost);
}

for (const element of document.querySelectorAll("[data-live]")) element.remove();
document.title = `${about.scope} · sse-chaos report`;
const madeAt = new Date(about.madeAt).toLocaleString();
setText("about", `Report on scope ${about.scope} · seed ${JSON.stringify(about.seed)} · ${madeAt}`);
offerThemes();
showRules(blocks("rule", keepSpelling), about.streamed, about.rulesSeen);
showAudit(about.problems, about.problemsSeen);
showConduct(about.findings, (id) => list.choose(id));
const missing = about.requestsSeen - requests.length;
list.show(requests, missing > 0 ? `Left out of this report: ${counted(missing, "request")}.` : "");
showCurrent();
