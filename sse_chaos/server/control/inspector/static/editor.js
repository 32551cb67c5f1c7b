// The dialog in which a profile is picked or written, with each error shown at its line.

import { ApiError, codeOf, messageOf } from "./api.js";
import { byId, field, html, span } from "./dom.js";
import { IN_FORCE, Starts } from "./starts.js";

/** @import { Api } from "./api.js" */
/** @import { ProfileReport, ReadyProfile } from "./types" */

const LINE = 20; // pixels, as in dialogs.css
const MAX_FILE_MIB = 8; // the proxy's default limit for a profile
const EXAMPLE = "# - {fault: drop, eventType: token, probability: 0.15}";
const LEFT_OUT = "# The scope's fixtures, framings and claim stay unless you name them, as in `fixtures: []`.";

const PLAIN_WORD = /^(?!(null|true|false|yes|no|on|off)$)[a-z/][\w/-]*$/i;

/** @param {unknown} value */
const spelled = (value) => (typeof value === "string" && PLAIN_WORD.test(value) ? value : JSON.stringify(value));

/** @param {ProfileReport} profile */
export function asYaml({ scope: _, rules, ...settings }) {
  const head = Object.entries(settings).map(([key, value]) => `${key}: ${spelled(value)}\n`);
  const lines = rules.map((rule) => {
    const keys = Object.entries(rule).filter(([key]) => key !== "matched" && key !== "fired");
    return `  - {${keys.map(([key, value]) => `${key}: ${spelled(value)}`).join(", ")}}`;
  });
  return `${LEFT_OUT}\n${head.join("")}rules:\n${lines.join("\n") || `  ${EXAMPLE}`}\n`;
}

/**
 * FileReader, unlike `file.text()`, also reads UTF-16 that has a byte order mark.
 * @param {File} file
 */
async function textOf(file) {
  if (file.size > MAX_FILE_MIB << 20) throw new Error(`${file.name} is larger than ${MAX_FILE_MIB} MiB.`);
  const reader = new FileReader();
  await new Promise((resolve) => {
    reader.onloadend = resolve;
    reader.readAsText(file);
  });
  if (reader.error) throw reader.error;
  const text = String(reader.result);
  if (text.includes("\uFFFD") || text.includes("\0")) throw new Error(`${file.name} is not UTF-8 text.`);
  return text;
}

/** The dialog: it fills the text, applies it, and shows what the proxy finds wrong with it. */
export class Editor {
  #dialog = /** @type {HTMLDialogElement} */ (byId("editor"));
  #text = /** @type {HTMLTextAreaElement} */ (byId("editor-text"));
  /** @type {Set<number | null>} */ #wrongLines = new Set();
  #starts = new Starts();
  #wasCutOff = false; // the problem on show is that the proxy did not answer
  /** @type {{ text: string, inForce: string } | null} what was last applied here, and what the proxy made of it */
  #applied = null;
  #api;

  /**
   * @param {Api} api
   * @param {() => void} onApplied
   */
  constructor(api, onApplied) {
    this.#api = api;
    const form = /** @type {HTMLFormElement} */ (byId("editor-form"));
    byId("edit-profile").onclick = () => this.open();
    byId("open-file").onclick = () => byId("profile-file").click();
    byId("profile-file").onchange = () => this.#openFile();
    byId("editor-cancel").onclick = () => this.#dialog.close();
    byId("ready-profiles").onchange = () => this.#startFrom(field("ready-profiles").value);
    this.#text.onscroll = () => this.#drawLines();
    this.#text.oninput = () => {
      this.#starts.keep(this.#text.value);
      this.#wrongLines.clear(); // they may have moved
      this.#drawLines();
    };
    form.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    };
    form.onsubmit = async (event) => {
      event.preventDefault();
      const text = this.#text.value;
      try {
        this.#applied = { text, inForce: asYaml(await api.profile(text)) };
        this.#dialog.close();
        onApplied();
      } catch (error) {
        this.#showProblems(error);
      }
    };
  }

  /** @param {string} start a name in the "Start from" menu */
  async open(start = IN_FORCE) {
    const failure = await this.#loadStarts().catch((error) => error);
    this.#dialog.showModal();
    this.#startFrom(start);
    if (failure) this.#showProblems(failure);
  }

  /** The proxy answers again. */
  async recover() {
    if (!this.#dialog.open || !this.#wasCutOff) return;
    await this.#loadStarts();
    if (this.#text.value || this.#starts.isDraft) this.#clearProblems();
    else this.#startFrom(IN_FORCE);
  }

  async #loadStarts() {
    this.#starts.offer([]); // if the proxy does not answer, the last rules must not pass for those in force
    /** @type {ReadyProfile[]} */
    const ready = (await this.#api.get("profiles")).profiles;
    const own = await this.#api.profile().then(asYaml, (error) => {
      if (error.code !== "unknown_scope") throw error;
      return `rules:\n  ${EXAMPLE}\n`;
    });
    this.#starts.offer([
      // The text as it was typed keeps its comments and fixtures, which the API does not give back.
      { name: IN_FORCE, text: this.#applied?.inForce === own ? this.#applied.text : own },
      ...ready.map(({ name, text }) => ({ name, text: text.replace(/^# yaml-language-server.*\n/, "") })),
    ]);
  }

  async #openFile() {
    const [file] = field("profile-file").files ?? [];
    field("profile-file").value = ""; // so that the same file can be opened again
    try {
      if (file) this.#startFrom(this.#starts.addFile(file.name, await textOf(file)));
    } catch (error) {
      this.#showProblems(error);
    }
  }

  /** @param {string} name */
  #startFrom(name) {
    this.#text.value = this.#starts.choose(name);
    this.#clearProblems();
  }

  #clearProblems() {
    this.#wasCutOff = false;
    this.#wrongLines.clear();
    byId("editor-problems").replaceChildren();
    this.#drawLines();
  }

  /** @param {unknown} error */
  #showProblems(error) {
    this.#wasCutOff = codeOf(error) === "unreachable";
    const known = error instanceof ApiError && error.details.length > 0;
    const problems = known ? error.details : [{ line: null, key: null, message: messageOf(error) }];
    this.#wrongLines = new Set(problems.map(({ line }) => line));
    const buttons = problems.map(({ line, key, message }) => {
      const button = html(
        "button",
        { type: "button" },
        span("warning", line ? `Line ${line}` : "Error"),
        "  ",
        key && `${key}: `,
        message,
      );
      button.onclick = () => this.#goTo(line);
      return button;
    });
    byId("editor-problems").replaceChildren(...buttons);
    this.#goTo(problems[0].line);
  }

  /** @param {number | null} line */
  #goTo(line) {
    const text = this.#text;
    text.focus();
    if (line) {
      const start = text.value.split("\n", line - 1).reduce((sum, before) => sum + before.length + 1, 0);
      text.setSelectionRange(start, start);
      text.scrollTo(0, (line - 1) * LINE - text.clientHeight / 2);
    }
    this.#drawLines();
  }

  /** Numbers the lines in view. */
  #drawLines() {
    const { scrollTop, clientHeight, value } = this.#text;
    const first = Math.floor(scrollTop / LINE) + 1;
    const count = Math.min(Math.ceil(clientHeight / LINE) + 1, value.split("\n").length - first + 1);
    const lines = Array.from({ length: count }, (_, place) => first + place).map((line) =>
      this.#wrongLines.has(line) ? html("div", { class: "wrong" }, `! ${line}`) : html("div", {}, String(line)),
    );
    byId("editor-lines").replaceChildren(...lines);
    byId("editor-lines").style.translate = `0 ${-(scrollTop % LINE)}px`;
  }
}
