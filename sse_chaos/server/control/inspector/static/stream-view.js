// One request: its heading, lanes, events and details, which share one selection.

import { Details } from "./details.js";
import { byId, refill, setText, span } from "./dom.js";
import { EventList } from "./event-list.js";
import { Lanes } from "./lanes.js";
import { tell } from "./story.js";
import { counted, duration, number, state, sort } from "./words.js";

/** @import { Detail, ReadBytes, Row, Story } from "./types" */

/** @type {(detail: Detail, option: string) => any} as the last applied fault that has it gives it */
const optionOf = ({ faults }, option) =>
  Object(faults.findLast(({ applied, detail }) => applied && option in detail)?.detail)[option];

/** @param {Detail} detail */
function factsOf(detail) {
  // The options that change what a fault means, and that the lanes cannot show.
  const [afterBytes, idleMs, flush, keepUpstreamMs] = ["afterBytes", "idleMs", "flush", "keepUpstreamMs"].map(
    (option) => optionOf(detail, option),
  );
  // `eventsIn` lacks those that wait behind a fault, which the upper lane shows.
  const came = Math.max(detail.eventsIn, detail.timeline.filter(({ role }) => role === "event").length);
  return [
    detail.status === null ? detail.protocol : `${detail.protocol} ${detail.status}`,
    afterBytes === 0 ? "the client got no head" : (detail.framing ?? (detail.status !== null && "not a stream")),
    flush !== undefined && (flush ? "gzipped" : "gzipped, and held to the end"),
    idleMs > 0 && `after ${duration(idleMs)} of silence`,
    keepUpstreamMs > 0 && `upstream kept for up to ${duration(keepUpstreamMs)} more`,
    detail.stream && `${counted(came, "event")} in, ${number(detail.eventsOut)} out`,
    duration(detail.elapsedMs),
    detail.lastEventId !== null && `Last-Event-ID: ${detail.lastEventId}`,
  ].filter((fact) => fact !== false);
}

/**
 * What the picture lacks or only approximates, so that nobody takes it for what happened.
 * @param {Detail} detail
 * @param {number} logLost
 */
function gapsOf({ cut, stream, timeline, inexact }, logLost) {
  const kept = timeline.length
    ? "Only the start of this stream was kept; --max-kept raises the limit."
    : "This stream's bytes are gone; --max-memory raises the limit.";
  return [
    inexact && `A HAR answered, but ${inexact}.`,
    stream && (cut.upstream || cut.delivered) && kept,
    cut.timeline && "Only the first records and pieces are listed.",
    logLost > 0 &&
      `The scope's log has lost its oldest entries (${number(logLost)}), so faults may lack a label; --max-log raises the limit.`,
  ].filter(Boolean);
}

/** Shows one request, and keeps the selection of its parts in step. */
export class StreamView {
  /** @type {Story | null} */ #story = null;
  /** @type {string | null} */ #selected = null;
  #events = new EventList((row) => this.#select(row));
  #lanes = new Lanes(
    (row) => this.#select(row),
    (by) => this.#events.move(by),
  );
  #details;

  /** @param {ReadBytes} readBytes */
  constructor(readBytes) {
    this.#details = new Details(readBytes);
    byId("show-request").onclick = () => {
      this.#select(null);
      byId("bytes").focus();
    };
  }

  /**
   * @param {Detail | null} detail
   * @param {number} logLost
   */
  show(detail, logLost = 0) {
    const before = this.#story?.detail;
    byId("stream").hidden = !detail;
    byId("nothing").hidden = Boolean(detail);
    const story = (this.#story = detail && tell(detail));
    if (!detail || !story) return;
    const another = before?.id !== detail.id || before.startedAt !== detail.startedAt;
    if (another) this.#selected = null;

    const facts = factsOf(detail);
    refill(byId("stream-title"), [sort(detail), detail.url], () => [span("quiet", sort(detail)), " ", detail.url]);
    byId("stream-title").title = detail.url;
    refill(byId("facts"), [state(detail), facts], () => [
      span(`state ${detail.open ? "open" : ""}`, state(detail)),
      ...facts.map((fact) => span("quiet", fact)),
    ]);
    setText(byId("failure"), detail.error ?? "");
    setText(byId("gaps"), gapsOf(detail, logLost).join(" "));
    this.#lanes.show(story, another);
    this.#events.show(story, another);
    void this.#details.show(story, this.#selectedRow());
  }

  #selectedRow() {
    return this.#story?.rows.find(({ key }) => key === this.#selected) ?? null;
  }

  /** @param {Row | null} chosen it may be of an earlier state of the story */
  #select(chosen) {
    this.#selected = chosen?.key ?? null;
    const row = this.#selectedRow();
    this.#lanes.select(row);
    this.#events.select(row);
    if (this.#story) void this.#details.show(this.#story, row);
  }
}
