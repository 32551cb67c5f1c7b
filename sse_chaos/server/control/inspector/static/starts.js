// The texts that the editor can start from: the rules in force, ready profiles, files and drafts.

import { byId, field, html } from "./dom.js";

export const IN_FORCE = "the rules in force";

/** The editor's "Start from" menu. An edit goes into a draft, so that no other choice can lose it. */
export class Starts {
  /** @type {Map<string, string>} the rules in force and the ready profiles, by name */ #given = new Map();
  /** @type {Map<string, string>} */ #files = new Map();
  /** @type {Map<string, string>} */ #drafts = new Map();
  #chosen = IN_FORCE;

  /** @param {{ name: string, text: string }[]} given */
  offer(given) {
    this.#given = new Map(given.map(({ name, text }) => [name, text]));
    this.#draw();
  }

  /**
   * @param {string} name
   * @returns {string} its text
   */
  choose(name) {
    this.#chosen = name;
    this.#draw();
    return this.#all.get(name) ?? "";
  }

  /**
   * @param {string} fileName
   * @param {string} text
   * @returns {string} its name in the menu
   */
  addFile(fileName, text) {
    const name = `file ${fileName}`;
    this.#files.set(name, text);
    return name;
  }

  /** @param {string} text as it stands after an edit */
  keep(text) {
    const isNew = !this.#drafts.has(this.#chosen);
    if (isNew) this.#chosen = `draft ${this.#drafts.size + 1}, from ${this.#chosen}`;
    this.#drafts.set(this.#chosen, text);
    if (isNew) this.#draw();
  }

  get isDraft() {
    return this.#drafts.has(this.#chosen);
  }

  get #all() {
    return new Map([...this.#drafts, ...this.#files, ...this.#given]);
  }

  #draw() {
    byId("ready-profiles").replaceChildren(...[...this.#all.keys()].map((value) => html("option", { value }, value)));
    field("ready-profiles").value = this.#chosen;
  }
}
