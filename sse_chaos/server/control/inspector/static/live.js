// The page on a running proxy: it polls the control API, and keeps every part up to date.

import { parameter, setParameter } from "./address.js";
import { Api, ApiError, messageOf } from "./api.js";
import { Controls } from "./controls.js";
import { byId, field, html, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { Poll } from "./poll.js";
import { count, RequestList } from "./request-list.js";
import { showRules } from "./rule-list.js";
import { showScopes } from "./scope-list.js";
import { StreamView } from "./stream-view.js";
import { offerThemes } from "./theme.js";
import { askForToken } from "./token.js";
import { counted } from "./words.js";

/** @import { Detail, Summary, Tally } from "./types" */

const api = new Api();
const poll = new Poll();
const view = new StreamView((detail, side, length) => api.bytes(detail, side, length));
const controls = new Controls(api, () => poll.now());
const list = new RequestList(() => {
  setParameter("request", list.chosen);
  poll.now();
});
new Editor(api, () => poll.now());

/** What has been read of the log. A reset starts it again, and is known by a new oldest request. */
let log = { of: "", next: 0, tallies: /** @type {Map<string, Tally>} */ (new Map()) };
/** The request on show, if it has ended and so need not be read again. */
let settled = "";
/** @type {Detail | null} */
let shown = null;

/** @type {(detail: Detail | null, logLost?: number) => void} */
function show(detail, logLost) {
  shown = detail;
  byId("download-frozen").ariaDisabled = String(!detail);
  view.show(detail, logLost);
  controls.show(detail);
}

function clear() {
  settled = "";
  setText(byId("about"), "");
  showRules([]);
  list.show([], new Map(), "");
  show(null);
}

async function refresh() {
  const { scope } = api;
  const { scopes } = await api.get("scopes");
  showScopes(scopes, api.scope);
  const { seed, rules } = await api.get("profile");
  /** @type {{ requests: Summary[], lost: number }} */
  const { requests, lost } = await api.get("requests");
  const of = `${scope} ${requests[0]?.startedAt}`;
  if (log.of !== of) {
    if (log.of.startsWith(`${scope} `) && !lost) choose(null);
    log = { of, next: 0, tallies: new Map() };
  }
  const news = await api.get("log", { applied: "true", after: log.next });
  if (scope !== api.scope) return;
  log.next = news.next;
  for (const { type, detail } of news.entries) count(log.tallies, detail.connectionId, type.split(":")[1]);

  setText(byId("about"), `seed ${seed}`);
  showRules(rules);
  list.show(requests, log.tallies, lost ? `The proxy has forgotten the oldest ${counted(lost, "request")}.` : "");
  const { current } = list;
  const key = `${scope} ${current?.id} ${current?.startedAt}`;
  if (key === settled) return;
  /** @type {Detail | null} */
  const detail = current && (await api.get(`requests/${current.id}`));
  if (scope !== api.scope || current !== list.current) return;
  settled = detail?.open ? "" : key;
  show(detail, news.lost);
  // A test's scope may go at any moment, and its bytes with it.
  if (detail?.stream && !detail.open) await api.keepBytes(detail);
}

/** @param {string | null} request */
function choose(request) {
  list.chosen = request;
  setParameter("request", request);
}

/** @type {(route: string, name: string, query?: Record<string, string>) => Promise<void>} */
async function download(route, name, query) {
  try {
    const href = URL.createObjectURL(await (await api.call("GET", route, query)).blob());
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    setText(byId("download-problem"), "");
  } catch (error) {
    setText(byId("download-problem"), `No download: ${messageOf(error)}`);
  }
}

byId("download-frozen").onclick = () =>
  shown && download("frozen", `${api.scope}-request-${shown.id}-frozen.yaml`, { request: shown.id });
byId("download-all-frozen").onclick = () => download("frozen", `${api.scope}-frozen.yaml`);
byId("download-report").onclick = () => download("report", `${api.scope}-report.html`);
byId("scope").onchange = () => {
  api.scope = field("scope").value;
  setParameter("scope", api.scope);
  setText(byId("download-problem"), "");
  choose(null);
  clear();
  poll.now();
};

api.scope = parameter("scope") || "default";
list.chosen = parameter("request");
offerThemes();
void poll.run(async () => {
  try {
    await refresh();
    setText(byId("trouble"), "");
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    const code = error instanceof ApiError ? error.code : "";
    if (code === "bad_token") return askForToken(api).then(() => poll.now());
    // What is on show stays: a test's scope goes as the test ends, just when it is of interest.
    const message =
      code === "unknown_scope" ? "This scope is gone, or was never made." : `No update: ${messageOf(error)}.`;
    setText(byId("trouble"), message);
    if (shown && shown.id !== list.current?.id) {
      settled = "";
      show(null);
    }
  }
});
