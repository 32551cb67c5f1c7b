// The dialog in which a profile is picked or written, with each error shown at its line.

import { ApiError, messageOf } from "./api.js";
import { byId, field, html, span } from "./dom.js";

/** @import { Api } from "./api.js" */
/** @import { Rule } from "./types" */

const LINE = 20; // pixels, as in dialogs.css
const EXAMPLE = "# - {fault: drop, eventType: token, probability: 0.15}";
const LEFT_OUT = `# Only the seed and the rules are shown. If the scope has fixtures, a claim, framings
# or sameEveryAttempt, add them here: Apply replaces the whole profile.`;

const PLAIN_WORD = /^(?!(null|true|false|yes|no|on|off)$)[a-z/][\w/-]*$/i;

/** @param {unknown} value */
const spelled = (value) => (typeof value === "string" && PLAIN_WORD.test(value) ? value : JSON.stringify(value));

/** @param {{ seed: number, rules: Rule[] }} profile */
export function asYaml({ seed, rules }) {
  const lines = rules.map((rule) => {
    const keys = Object.entries(rule).filter(([key]) => key !== "matched" && key !== "fired");
    return `  - {${keys.map(([key, value]) => `${key}: ${spelled(value)}`).join(", ")}}`;
  });
  return `${LEFT_OUT}\nseed: ${seed}\nrules:\n${lines.join("\n") || `  ${EXAMPLE}`}\n`;
}

export class Editor {
  #dialog = /** @type {HTMLDialogElement} */ (byId("editor"));
  #text = /** @type {HTMLTextAreaElement} */ (byId("editor-text"));
  /** @type {Set<number | null>} */ #wrongLines = new Set();
  /** @type {Map<string, string>} texts, by their name in the list; "" is the scope's own */ #starts = new Map();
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
    byId("edit-profile").onclick = () => this.#open();
    byId("editor-cancel").onclick = () => this.#dialog.close();
    byId("ready-profiles").onchange = () => this.#startFrom(field("ready-profiles").value);
    this.#text.onscroll = () => this.#drawLines();
    this.#text.oninput = () => {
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
        this.#applied = { text, inForce: asYaml(await (await api.call("PUT", "profile", {}, text)).json()) };
        this.#dialog.close();
        onApplied();
      } catch (error) {
        this.#showProblems(error);
      }
    };
  }

  async #open() {
    try {
      /** @type {{ name: string, text: string }[]} */
      const ready = (await this.#api.get("profiles")).profiles;
      const own = await this.#api.get("profile").then(asYaml, (error) => {
        if (error.code !== "unknown_scope") throw error;
        return `rules:\n  ${EXAMPLE}\n`;
      });
      // The text as it was typed keeps its comments and fixtures, which the API does not give back.
      this.#starts = new Map([["", this.#applied?.inForce === own ? this.#applied.text : own]]);
      for (const { name, text } of ready) this.#starts.set(name, text.replace(/^# yaml-language-server.*\n/, ""));
      const names = [...this.#starts.keys()];
      byId("ready-profiles").replaceChildren(
        ...names.map((name) => html("option", { value: name }, name || "the rules in force")),
      );
      this.#dialog.showModal();
      this.#startFrom("");
    } catch (error) {
      this.#dialog.showModal();
      this.#showProblems(error);
    }
  }

  /** @param {string} name */
  #startFrom(name) {
    this.#text.value = this.#starts.get(name) ?? "";
    this.#wrongLines.clear();
    byId("editor-problems").replaceChildren();
    this.#drawLines();
  }

  /** @param {unknown} error */
  #showProblems(error) {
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
