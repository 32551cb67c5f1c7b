// The buttons that act on the stream on show.

import { call, currentScope, messageOf } from "./api.js";
import { byId, field, setText } from "./dom.js";
import { pollNow } from "./poll.js";
import { faultsThat } from "./story.js";

// Presses queue behind a step, so it does not wait long. Its event still passes when it comes.
const STEP_WAIT_MS = 500;

/** @type {Record<string, string>} what to say of a failure, by its code */
const OUTCOMES = { no_stream: "Too late: the stream has moved on.", step_failed: "" };
/** @type {Record<string, () => [route: string, body: object]>} by the button's id */
const ACTIONS = {
  stall: () => ["trigger", { fault: "stall" }],
  step: () => ["step", { waitMs: STEP_WAIT_MS }],
  release: () => ["release", {}],
  "send-error": () => ["trigger", { fault: "error", error: field("error-kind").value }],
  close: () => ["trigger", { fault: "close", end: field("ending").value }],
};

let request = "";
/** A step may be waiting for its event. The stream is then not stalled, yet can be released. */
let stepping = false;
/** Calls go one at a time, so that quick presses take effect in their order. */
let queue = Promise.resolve();

for (const [id, action] of Object.entries(ACTIONS)) {
  byId(id).onclick = () => {
    if (byId(id).ariaDisabled === "true") return;
    stepping = id === "step";
    const [[route, body], query] = [action(), { scope: currentScope(), request }];
    queue = queue.then(async () => {
      const failure = await call("POST", route, query, JSON.stringify(body)).then(
        () => "",
        (error) => OUTCOMES[error.code] ?? messageOf(error),
      );
      setText("outcome", failure);
      pollNow();
    });
  };
}

/** @param {import("./types").Detail | null} detail null if there is none, or it is out of reach */
export function showControls(detail) {
  if (request !== (detail?.id ?? "")) {
    request = detail?.id ?? "";
    stepping = false;
    setText("outcome", "");
  }
  const flowing = detail?.open && detail.stream;
  const hanging = detail?.open && detail.status === null && faultsThat(detail, "silences").length > 0;
  const possible = {
    stall: flowing && !detail.stalled,
    step: flowing && (detail.stalled || stepping),
    release: hanging || (flowing && (detail.stalled || stepping)),
    "send-error": flowing,
    close: flowing,
  };
  // Not `disabled`, which would take the keyboard's focus away from the button just pressed.
  for (const [id, can] of Object.entries(possible)) byId(id).ariaDisabled = String(!can);
  field("error-kind").disabled = field("ending").disabled = !flowing;
  const starved = flowing && stepping && !detail.stalled && detail.timeline.at(-1)?.fate !== "waiting";
  setText("step-hint", starved ? "Waiting for the upstream." : "");
}
