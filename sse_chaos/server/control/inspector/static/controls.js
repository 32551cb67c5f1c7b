// The buttons that act on the stream on show.

import { messageOf } from "./api.js";
import { byId, field, setText } from "./dom.js";
import { faultsThat } from "./story.js";

/** @import { Api } from "./api.js" */
/** @import { Detail } from "./types" */

// Presses queue behind a step, so it does not wait long. Its event still passes when it comes.
const STEP_WAIT_MS = 500;

/** @type {Record<string, string>} what to say of a failure, by its code */
const OUTCOMES = { no_stream: "Too late: the stream has moved on.", step_failed: "" };

/** Enables the buttons that can act now, and sends their presses to the proxy. */
export class Controls {
  /** @type {Detail | null} */ #detail = null;
  /** A step may be waiting for its event. The stream is then not stalled, yet can be released. */
  #stepping = false;
  #api;
  #onDone;
  /** Calls go one at a time, so that quick presses take effect in their order. */
  #queue = Promise.resolve();

  /**
   * @param {Api} api
   * @param {() => void} onDone
   */
  constructor(api, onDone) {
    this.#api = api;
    this.#onDone = onDone;
    /** @type {Record<string, () => [route: string, body: object]>} */
    const buttons = {
      stall: () => ["trigger", { fault: "stall" }],
      step: () => ["step", { waitMs: STEP_WAIT_MS }],
      release: () => ["release", {}],
      "send-error": () => ["trigger", { fault: "error", error: field("error-kind").value }],
      close: () => ["trigger", { fault: "close", end: field("ending").value }],
    };
    for (const [id, action] of Object.entries(buttons)) {
      const button = byId(id);
      button.onclick = () => {
        if (button.ariaDisabled === "true") return;
        this.#stepping = id === "step";
        this.#act(...action());
      };
    }
  }

  /** @param {Detail | null} detail null if there is none, or it is out of reach */
  show(detail) {
    if (detail?.id !== this.#detail?.id) {
      setText(byId("outcome"), "");
      this.#stepping = false;
    }
    this.#detail = detail;
    const flowing = detail?.open && detail.stream;
    const hanging = detail?.open && detail.status === null && faultsThat(detail, "silences").length > 0;
    const possible = {
      stall: flowing && !detail.stalled,
      step: flowing && (detail.stalled || this.#stepping),
      release: hanging || (flowing && (detail.stalled || this.#stepping)),
      "send-error": flowing,
      close: flowing,
    };
    // Not `disabled`, which would take the keyboard's focus away from the button just pressed.
    for (const [id, can] of Object.entries(possible)) byId(id).ariaDisabled = String(!can);
    field("error-kind").disabled = field("ending").disabled = !flowing;
    const starved = flowing && this.#stepping && !detail.stalled && detail.timeline.at(-1)?.fate !== "waiting";
    setText(byId("step-hint"), starved ? "Waiting for the upstream." : "");
  }

  /**
   * @param {string} route
   * @param {object} body
   */
  #act(route, body) {
    const query = { scope: this.#api.scope, request: this.#detail?.id ?? "" };
    this.#queue = this.#queue.then(async () => {
      const failure = await this.#api.call("POST", route, query, JSON.stringify(body)).then(
        () => "",
        (error) => OUTCOMES[error.code] ?? messageOf(error),
      );
      setText(byId("outcome"), failure);
      this.#onDone();
    });
  }
}
