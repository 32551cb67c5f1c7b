// The dialog in which a profile is picked or written, with each error shown at its line.

import { ApiError, call, codeOf, get, messageOf, profileIn } from "./api.js";
import { byId, field, html, span } from "./dom.js";
import { pollNow } from "./poll.js";
import { asYaml, EXAMPLE, textOf } from "./profile-text.js";
import { choose, IN_FORCE, isDraft, keepDraft, starts } from "./starts.js";

const LINE = 20; // pixels, as in dialogs.css

const dialog = /** @type {HTMLDialogElement} */ (byId("editor"));
const form = /** @type {HTMLFormElement} */ (byId("editor-form"));
const area = /** @type {HTMLTextAreaElement} */ (byId("editor-text"));
/** @type {Set<number | null>} */
let wrongLines = new Set();
let wasCutOff = false; // the problem on show is that the proxy did not answer
/** What was last applied here, and what the proxy made of it. */
let applied = { text: "", inForce: "" };

byId("edit-profile").onclick = () => openEditor();
byId("open-file").onclick = () => byId("profile-file").click();
byId("profile-file").onchange = () => openFile().catch(showProblems);
byId("editor-cancel").onclick = () => dialog.close();
byId("ready-profiles").onchange = () => startFrom(field("ready-profiles").value);
area.onscroll = drawLines;
area.oninput = () => {
  keepDraft(area.value);
  wrongLines.clear(); // they may have moved
  drawLines();
};
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  apply(area.value).catch(showProblems);
});

/** @param {string} text What it does not name, and the editor cannot show, stays. */
async function apply(text) {
  applied = { text, inForce: asYaml(await profileIn(await call("PUT", "profile", { keepFixtures: "true" }, text))) };
  dialog.close();
  pollNow();
}

/** @param {string} start a name in the "Start from" menu */
export async function openEditor(start = IN_FORCE) {
  const failure = await loadStarts().catch((error) => error);
  dialog.showModal();
  startFrom(start);
  if (failure) showProblems(failure);
}

/** The proxy answers again. */
export async function recoverEditor() {
  if (!dialog.open || !wasCutOff) return;
  await loadStarts();
  startFrom(area.value || isDraft() ? undefined : IN_FORCE);
}

async function loadStarts() {
  starts.given.clear(); // if the proxy does not answer, the last rules must not pass for those in force
  const { profiles } = await get("profiles");
  const own = await call("GET", "profile").then(profileIn).then(asYaml, (error) => {
    if (error.code !== "unknown_scope") throw error;
    return `rules:\n  ${EXAMPLE}\n`;
  });
  // The text as it was typed keeps its comments and fixtures, which the API does not give back.
  starts.given.set(IN_FORCE, applied.inForce === own ? applied.text : own);
  for (const { name, text } of profiles) starts.given.set(name, text.replace(/^# yaml-language-server.*\n/, ""));
}

async function openFile() {
  const [file] = field("profile-file").files ?? [];
  field("profile-file").value = ""; // so that the same file can be opened again
  if (!file) return;
  starts.files.set(`file ${file.name}`, await textOf(file));
  startFrom(`file ${file.name}`);
}

/** @param {string} [name] by default the one that is chosen */
function startFrom(name) {
  area.value = choose(name);
  wasCutOff = false;
  wrongLines.clear();
  byId("editor-problems").replaceChildren();
  drawLines();
}

/** @param {unknown} error */
function showProblems(error) {
  wasCutOff = codeOf(error) === "unreachable";
  const known = error instanceof ApiError && error.details.length > 0;
  const problems = known ? error.details : [{ line: null, key: null, message: messageOf(error) }];
  wrongLines = new Set(problems.map(({ line }) => line));
  const buttons = problems.map(({ line, key, message }) => {
    const where = span("warning", line ? `Line ${line}` : "Error");
    return html("button", { type: "button", class: "bare", onclick: () => goTo(line) }, where, "  ", key && `${key}: `, message);
  });
  byId("editor-problems").replaceChildren(...buttons);
  goTo(problems[0].line);
}

/** @param {number | null} line */
function goTo(line) {
  area.focus();
  if (line) {
    const start = area.value.split("\n", line - 1).reduce((sum, before) => sum + before.length + 1, 0);
    area.setSelectionRange(start, start);
    area.scrollTo(0, (line - 1) * LINE - area.clientHeight / 2);
  }
  drawLines();
}

/** Numbers the lines in view. */
function drawLines() {
  const { scrollTop, clientHeight, value } = area;
  const first = Math.floor(scrollTop / LINE) + 1;
  const count = Math.min(Math.ceil(clientHeight / LINE) + 1, value.split("\n").length - first + 1);
  const lines = Array.from({ length: count }, (_, place) => first + place).map((line) =>
    wrongLines.has(line) ? html("div", { class: "wrong" }, `! ${line}`) : html("div", {}, String(line)),
  );
  byId("editor-lines").replaceChildren(...lines);
  byId("editor-lines").style.translate = `0 ${-(scrollTop % LINE)}px`;
}
