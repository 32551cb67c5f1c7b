// The page on a running proxy: it polls the control API, and keeps every part up to date.

import { parameter, setParameter } from "./address.js";
import { Api, ApiError, codeOf, messageOf } from "./api.js";
import { awaitsTraffic, showAudit } from "./audit.js";
import { showConduct } from "./conduct.js";
import { Controls } from "./controls.js";
import { byId, field, html, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { showGuide } from "./guide.js";
import { Poll } from "./poll.js";
import { count, RequestList } from "./request-list.js";
import { showRules } from "./rule-list.js";
import { showScopes } from "./scope-list.js";
import { StreamView } from "./stream-view.js";
import { offerThemes } from "./theme.js";
import { askForToken } from "./token.js";
import { counted } from "./words.js";

/** @import { AuditProblem, Detail, Health, ReadyProfile, ScopeSummary, Summary, Tally } from "./types" */

const NO_STREAM = "No stream to show";

const api = new Api();
const poll = new Poll();
const view = new StreamView((detail, side, length) => api.bytes(detail, side, length));
const controls = new Controls(api, () => poll.now());
const list = new RequestList(() => {
  setParameter("request", list.chosen);
  poll.now();
});
const editor = new Editor(api, () => poll.now());

/** What has been read of the log. A reset starts it again, and is known by a new oldest request. */
let log = { of: "", next: 0, tallies: /** @type {Map<string, Tally>} */ (new Map()) };
/** The request on show, if it has ended and so need not be read again. */
let settled = "";
/** @type {Detail | null} */
let shown = null;
/** @type {[Health, { profiles: ReadyProfile[] }] | null} read again after an outage, as the proxy may be another */
let offered = null;
/** Whether the proxy has had the scope while the page was on it. */
let scopeWasThere = false;
let unreachable = false;
/** The requests whose conduct is on show, if all of them have ended. */
let judged = "";

/** @type {(detail: Detail | null, logLost?: number) => void} */
function show(detail, logLost) {
  shown = detail;
  byId("download-frozen").ariaDisabled = String(!detail);
  view.show(detail, logLost);
  controls.show(detail);
}

function clear() {
  settled = judged = "";
  scopeWasThere = false;
  setText(byId("about"), "");
  setText(byId("nothing-title"), NO_STREAM);
  showRules([], false);
  showAudit([]);
  showConduct([], () => {});
  list.show([], new Map(), "");
  show(null);
}

/** Shows what does not depend on the scope being there, and returns the scopes. */
async function refreshProxy() {
  /** @type {{ scopes: ScopeSummary[] }} */
  const { scopes } = await api.get("scopes");
  showScopes(scopes, api.scope);
  offered ??= await Promise.all([api.get("health"), api.get("profiles")]);
  showGuide(api.scope, offered[0], offered[1].profiles, (name) => editor.open(name));
  if (unreachable) {
    setText(byId("action-problem"), "");
    setText(byId("outcome"), "");
    await editor.recover();
    unreachable = false;
  }
  return scopes;
}

async function refresh() {
  const { scope } = api;
  const streamed = (await refreshProxy()).some((each) => each.scope === scope && each.streamed);
  const { seed, rules } = await api.profile();
  /** @type {[{ requests: Summary[], lost: number }, { problems: AuditProblem[] }]} */
  const [{ requests, lost }, { problems }] = await Promise.all([
    api.get("requests", { bothWays: "true" }),
    api.get("audit", { current: "true" }),
  ]);
  const of = requests.length ? `${scope} ${requests[0].startedAt}` : "";
  if (log.of !== of) {
    if (log.of.startsWith(`${scope} `) && !lost) choose(null);
    log = { of, next: 0, tallies: new Map() };
  }
  const read = log;
  const news = await api.get("log", { applied: "true", after: log.next });
  const ended = requests.some(({ open }) => open) ? "" : `${scope} ${of} ${requests.at(-1)?.id} ${requests.length}`;
  const conduct = ended && ended === judged ? null : await api.get("conduct");
  if (scope !== api.scope || read !== log) return;
  judged = ended;
  if (conduct) showConduct(conduct.findings, (id) => list.choose(id));
  log.next = news.next;
  for (const { type, detail } of news.entries) count(log.tallies, detail.connectionId, type.split(":")[1]);

  scopeWasThere = true;
  setText(byId("about"), `seed ${JSON.stringify(seed)}`);
  showRules(rules, streamed);
  showAudit(problems.filter((problem) => streamed || !awaitsTraffic(problem)));
  list.show(requests, log.tallies, lost ? `The proxy has forgotten the oldest ${counted(lost, "request")}.` : "");
  const { current, chosen } = list;
  const unknown = `This scope has no request ${chosen}. Pick one from the list, or tick Follow.`;
  setText(byId("nothing-title"), chosen === null || current ? NO_STREAM : unknown);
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

/**
 * What is on show stays: a test's scope goes as the test ends, just when it is of interest.
 * @param {unknown} error
 */
function showTrouble(error) {
  const noScope = scopeWasThere
    ? "This scope is gone. The page shows it as it last was."
    : `The proxy has no scope “${api.scope}”: it is gone, or was never made. Applying a profile makes it.`;
  setText(byId("trouble"), codeOf(error) === "unknown_scope" ? noScope : `No update: ${messageOf(error)}.`);
  if (codeOf(error) === "unreachable") [unreachable, offered] = [true, null];
  settled = "";
  if (shown && shown.id !== list.current?.id) show(null);
  controls.show(null);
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
    setText(byId("action-problem"), "");
  } catch (error) {
    setText(byId("action-problem"), `No download: ${messageOf(error)}`);
  }
}

async function startAfresh() {
  try {
    await api.call("POST", "reset", { keepProfile: "true" });
    setText(byId("action-problem"), "");
    log = { of: "", next: 0, tallies: new Map() };
    choose(null);
    poll.now();
  } catch (error) {
    setText(byId("action-problem"), `Nothing was forgotten: ${messageOf(error)}`);
  }
}

byId("afresh").onclick = startAfresh;
byId("download-frozen").onclick = () =>
  shown && download("frozen", `${api.scope}-request-${shown.id}-frozen.yaml`, { request: shown.id, redact: "true" });
byId("download-all-frozen").onclick = () => download("frozen", `${api.scope}-frozen.yaml`, { redact: "true" });
byId("download-report").onclick = () => download("report", `${api.scope}-report.html`);
byId("scope").onchange = () => {
  api.scope = field("scope").value;
  setParameter("scope", api.scope);
  setText(byId("action-problem"), "");
  choose(null);
  clear();
  poll.now();
};

api.scope = parameter("scope") || "default";
list.chosen = parameter("request") || null;
offerThemes();
list.show([], new Map(), "");
void poll.run(async () => {
  try {
    await refresh();
    setText(byId("trouble"), "");
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    if (codeOf(error) === "bad_token") return askForToken(api).then(() => poll.now());
    showTrouble(error);
  }
});
