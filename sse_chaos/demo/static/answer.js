// What has arrived of one answer. Tokens are kept by id, so repeats and any order are harmless.

/** @typedef {{ id: number, text: string }} Token */

export class Answer {
  #bug;
  /** @type {Token[]} in order of id */
  #tokens = [];
  /** @type {number | null} how many tokens there are in all; `done` says */
  #total = null;
  #resumedAfter = 0;

  /** @param {import("./switches.js").Bug} bug */
  constructor(bug) {
    this.#bug = bug;
  }

  /**
   * Takes a `token` or `done` event. One that cannot be read counts as lost.
   * @param {import("./parser.js").StreamEvent} event
   */
  add(event) {
    const data = parseJson(event.data);
    const id = Number(event.id);
    if (event.type === "done" && Number.isInteger(data?.tokens)) this.#total = data.tokens;
    if (event.type !== "token" || typeof data?.text !== "string" || !(id >= 1)) return;

    if (this.#bug === "show-replay-twice") {
      this.#tokens.push({ id, text: data.text });
    } else if (!this.#tokens.some((token) => token.id === id)) {
      this.#tokens.push({ id, text: data.text });
      this.#tokens.sort((a, b) => a.id - b.id);
    }
  }

  /** The text of each token, with null wherever some are missing. */
  get pieces() {
    /** @type {(string | null)[]} */
    const pieces = [];
    let last = this.#bug === "lose-text-on-resume" ? this.#resumedAfter : 0;
    for (const { id, text } of this.#tokens) {
      if (id > last + 1) pieces.push(null);
      pieces.push(text);
      last = Math.max(last, id);
    }
    if (last < (this.#total ?? 0)) pieces.push(null);
    return this.#bug === "ignore-gap" ? pieces.filter((piece) => piece !== null) : pieces;
  }

  get hasGap() {
    return this.pieces.includes(null);
  }

  get complete() {
    return this.#total !== null && !this.hasGap;
  }

  /** Forgets what follows the first gap, and gives the id to resume after. */
  rewind() {
    if (this.hasGap) this.#tokens.length = this.pieces.indexOf(null);
    this.#resumedAfter = this.#tokens.at(-1)?.id ?? 0;
    this.#total = null;
    if (this.#bug === "lose-text-on-resume") this.#tokens = [];
    return this.#resumedAfter;
  }
}

/**
 * @param {string} text
 * @returns {any} undefined if it is not JSON
 */
export function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
