// One prompt and the streams that it takes to get its answer.

import { Answer, parseJson } from "./answer.js";
import { overEventSource, overFetch } from "./transports.js";

const SILENCE_MS = 15_000;

/**
 * @typedef {object} View
 * @property {"streaming" | "complete" | "interrupted" | "failed"} state
 * @property {string} message
 * @property {boolean} canRetry
 * @property {(string | null)[]} pieces the answer's text; null is a gap
 */

export class Exchange {
  #prompt;
  #switches;
  #onChange;
  #answer;
  #stream = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #silenceTimer;

  /**
   * @param {string} prompt
   * @param {import("./switches.js").Switches} switches
   * @param {(view: View) => void} onChange
   */
  constructor(prompt, switches, onChange) {
    this.#prompt = prompt;
    this.#switches = switches;
    this.#onChange = onChange;
    this.#answer = new Answer(switches.bug);
  }

  /** Opens a stream for whatever is still missing: at first, everything. */
  open() {
    this.close();
    this.#stream = new AbortController();
    const { transport, streamUrl, bug } = this.#switches;
    const read = transport === "fetch" ? overFetch : overEventSource;
    void read({
      url: streamUrl,
      prompt: this.#prompt,
      lastEventId: this.#answer.rewind(),
      bug,
      signal: this.#stream.signal,
      onEvents: (events) => this.#receive(events),
      onEnd: (problem) => this.#end(problem),
    });
    this.#keepWaiting();
  }

  close() {
    clearTimeout(this.#silenceTimer);
    this.#stream.abort();
  }

  /** @param {import("./parser.js").StreamEvent[]} events those of one read */
  #receive(events) {
    const { bug } = this.#switches;
    if (bug === "lose-tokens-with-done" && events.some((event) => event.type === "done")) {
      this.#succeed();
      return;
    }
    for (const event of events) {
      if (event.type === "error" && !this.#answer.complete && bug !== "ignore-error-event") {
        this.#finish("failed", `The server reported an error: ${reasonIn(event.data)}`);
        return;
      }
      this.#answer.add(event);
    }
    // Once the answer is whole, nothing that happens to the connection matters.
    if (this.#answer.complete && bug !== "fail-after-done") this.#succeed();
    else this.#keepWaiting();
  }

  /** @param {string} [problem] */
  #end(problem) {
    if (this.#switches.bug === "any-end-is-success") this.#succeed();
    else if (problem) this.#finish("interrupted", problem);
    else if (this.#answer.complete) this.#succeed();
    else if (this.#answer.hasGap) this.#finish("interrupted", "Part of the answer is missing.");
    else this.#finish("interrupted", "The stream ended before the answer did.");
  }

  #keepWaiting() {
    const { hasGap } = this.#answer;
    this.#show("streaming", hasGap ? "Part of the answer is missing." : "Answering…", hasGap);
    clearTimeout(this.#silenceTimer);
    if (this.#switches.bug === "wait-forever") return;
    this.#silenceTimer = setTimeout(
      () => this.#show("streaming", "The server has gone quiet.", true),
      SILENCE_MS,
    );
  }

  #succeed() {
    this.#finish("complete", "Answer complete.");
  }

  /**
   * @param {View["state"]} state
   * @param {string} message
   */
  #finish(state, message) {
    this.close();
    this.#show(state, message, state !== "complete");
  }

  /**
   * @param {View["state"]} state
   * @param {string} message
   * @param {boolean} canRetry
   */
  #show(state, message, canRetry) {
    this.#onChange({ state, message, canRetry, pieces: this.#answer.pieces });
  }
}

/** @param {string} data an `error` event's */
function reasonIn(data) {
  const json = parseJson(data);
  const reason = json?.error?.message ?? json?.message ?? json?.error;
  return typeof reason === "string" ? reason : data;
}
