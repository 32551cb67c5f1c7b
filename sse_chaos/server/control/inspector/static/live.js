// The page on a running proxy: it polls the control API, and keeps every part up to date.

import { offerThemes, parameter, setParameter } from "./address.js";
import { ApiError, askForToken, call, codeOf, currentScope, get, messageOf, profileIn } from "./api.js";
import { showControls } from "./controls.js";
import { byId, field, html, keepChildren, setText } from "./dom.js";
import { recoverEditor } from "./editor.js";
import { showGuide } from "./guide.js";
import { poll, pollNow } from "./poll.js";
import { RequestList } from "./request-list.js";
import { showRules } from "./rule-list.js";
import { story } from "./selection.js";
import { tell } from "./story.js";
import { showStream } from "./stream-view.js";
import { showAudit, showConduct } from "./verdicts.js";
import { counted } from "./words.js";

/** @import { AuditReport, Detail, Health, ReadBytes, ReadyProfiles, Requests, ScopeSummary, Side } from "./types" */

const NO_STREAM = "No stream to show";
const NO_ENTRIES = { after: String(Number.MAX_SAFE_INTEGER) };

const list = new RequestList(() => {
  setParameter("request", list.chosen);
  pollNow();
});

/** When the scope's oldest request began, as last seen. A reset is known by another one. */
let oldest = 0;
/** The request on show, if it has ended and so need not be read again. */
let settled = "";
/** The requests whose conduct is on show, if all of them have ended. */
let judged = "";
/** @type {[Health, ReadyProfiles] | null} read again after an outage, as the proxy may be another */
let offered = null;
/** Whether the proxy has had the scope while the page was on it. */
let scopeWasThere = false;
let unreachable = false;

/** @type {(id: string) => ReadBytes} It keeps what it has fetched. */
function bytesOf(id) {
  /** @type {Partial<Record<Side, Uint8Array>>} */
  const kept = {};
  return async (side, length) => {
    let bytes = kept[side];
    if (!bytes || bytes.length < length) {
      bytes = new Uint8Array(await (await call("GET", `requests/${id}/${side}`)).arrayBuffer());
    }
    if (bytes.length < length) throw new Error("The proxy no longer has these bytes.");
    return (kept[side] = bytes);
  };
}

/** @type {(detail: Detail | null, logLost?: number) => void} */
function show(detail, logLost) {
  byId("download-frozen").ariaDisabled = String(!detail);
  // What was fetched of an open stream serves its later states, but the ended one is read whole.
  const known = detail?.open && detail.id === story?.detail.id && detail.startedAt === story.detail.startedAt;
  showStream(detail && tell(detail, known && story ? story.read : bytesOf(detail.id)), logLost);
  showControls(detail);
}

/** @param {ScopeSummary[]} scopes The current one stays in the menu when it is gone. */
function showScopes(scopes) {
  const current = currentScope();
  const labels = new Map([[current, "no such scope"]]);
  for (const { scope, requests, open } of scopes) {
    labels.set(scope, `${counted(requests, "request")}${open ? `, ${open} open` : ""}`);
  }
  const ids = [...labels.keys()].sort((a, b) => Number(b === "default") - Number(a === "default") || (a < b ? -1 : 1));
  keepChildren(byId("scope"), ids, (value) => html("option", { value })).forEach((option, place) => {
    setText(option, `${ids[place]} (${labels.get(ids[place])})`);
  });
  if (field("scope").value !== current) field("scope").value = current;
}

/** Shows what does not depend on the scope being there, and returns the scopes. */
async function refreshProxy() {
  /** @type {{ scopes: ScopeSummary[] }} */
  const { scopes } = await get("scopes");
  showScopes(scopes);
  offered ??= await Promise.all([get("health"), get("profiles")]);
  showGuide(currentScope(), offered[0], offered[1].profiles);
  if (unreachable) {
    setText("action-problem", "");
    setText("outcome", "");
    await recoverEditor();
    unreachable = false;
  }
  return scopes;
}

async function refresh() {
  const scope = currentScope();
  const streamed = (await refreshProxy()).some((each) => each.scope === scope && each.streamed);
  const { seed, rules } = await profileIn(await call("GET", "profile"));
  /** @type {[Requests, AuditReport]} */
  const [{ requests, lost }, { problems }] = await Promise.all([
    get("requests", { bothWays: "true" }),
    get("audit", { current: "true" }),
  ]);
  const began = requests[0]?.startedAt ?? 0;
  const ended = requests.some(({ open }) => open) ? "" : `${began} ${requests.at(-1)?.id} ${requests.length}`;
  const conduct = ended && ended === judged ? null : await get("conduct");
  if (scope !== currentScope()) return;
  if (oldest && oldest !== began && !lost) list.choose(null);
  [oldest, judged, scopeWasThere] = [began, ended, true];

  setText("about", `seed ${JSON.stringify(seed)}`);
  showRules(rules, streamed);
  // That nothing has matched is no news before a stream has come.
  showAudit(problems.filter(({ code }) => streamed || code !== "never_matched"));
  if (conduct) showConduct(conduct.findings, (id) => list.choose(id));
  list.show(requests, lost ? `The proxy has forgotten the oldest ${counted(lost, "request")}.` : "");
  const { current, chosen } = list;
  const unknown = `This scope has no request ${chosen}. Pick one from the list, or tick Follow.`;
  setText("nothing-title", chosen === null || current ? NO_STREAM : unknown);
  const key = `${current?.id} ${current?.startedAt}`;
  if (key === settled) return;
  /** @type {[Detail | null, { lost: number }]} */
  const [detail, log] = await Promise.all([current && get(`requests/${current.id}`), get("log", NO_ENTRIES)]);
  if (scope !== currentScope() || current !== list.current) return;
  settled = detail?.open ? "" : key;
  show(detail, log.lost);
  // A test's scope may go at any moment, and its bytes with it.
  const read = detail?.stream && !detail.open && story?.read;
  if (read) await read("upstream", 0).then(() => read("delivered", 0));
}

/**
 * What is on show stays: a test's scope goes as the test ends, just when it is of interest.
 * @param {unknown} error
 */
function showTrouble(error) {
  const noScope = scopeWasThere
    ? "This scope is gone. The page shows it as it last was."
    : `The proxy has no scope “${currentScope()}”: it is gone, or was never made. Applying a profile makes it.`;
  setText("trouble", codeOf(error) === "unknown_scope" ? noScope : `No update: ${messageOf(error)}.`);
  if (codeOf(error) === "unreachable") [unreachable, offered] = [true, null];
  settled = "";
  if (story && story.detail.id !== list.current?.id) show(null);
  showControls(null);
}

/** @type {(id: string, failure: string, action: () => Promise<unknown>) => void} */
function onPress(id, failure, action) {
  byId(id).onclick = () =>
    action().then(
      () => setText("action-problem", ""),
      (error) => setText("action-problem", `${failure}: ${messageOf(error)}`),
    );
}

/** @type {(route: string, name: string, query?: Record<string, string>) => Promise<void>} */
async function download(route, name, query) {
  const href = URL.createObjectURL(await (await call("GET", route, query)).blob());
  html("a", { href, download: `${currentScope()}-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

onPress("afresh", "Nothing was forgotten", () => call("POST", "reset", { keepProfile: "true" }).then(() => list.choose(null)));
onPress("download-report", "No download", () => download("report", "report.html"));
onPress("download-all-frozen", "No download", () => download("frozen", "frozen.yaml", { redact: "true" }));
onPress("download-frozen", "No download", async () => {
  const request = story?.detail.id;
  if (request) await download("frozen", `request-${request}-frozen.yaml`, { request, redact: "true" });
});
byId("scope").onchange = () => {
  setParameter("scope", field("scope").value);
  [oldest, settled, judged, scopeWasThere] = [0, "", "", false];
  for (const id of ["about", "action-problem"]) setText(id, "");
  setText("nothing-title", NO_STREAM);
  showRules([], false);
  showAudit([]);
  showConduct([], () => {});
  list.show([], "");
  list.choose(null);
  show(null);
};

list.chosen = parameter("request") || null;
offerThemes();
list.show([], "");
void poll(async () => {
  try {
    await refresh();
    setText("trouble", "");
  } catch (error) {
    if (!(error instanceof ApiError)) reportError(error);
    if (codeOf(error) === "bad_token") return askForToken().then(() => pollNow());
    showTrouble(error);
  }
});
