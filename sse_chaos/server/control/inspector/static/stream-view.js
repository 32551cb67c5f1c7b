// One request: its heading, lanes, events and details, which share one selection.

import * as details from "./details.js";
import { byId, refill, setText, span } from "./dom.js";
import * as events from "./event-list.js";
import * as lanes from "./lanes.js";
import { follow, setStory } from "./selection.js";
import { counted, duration, number, state, sort } from "./words.js";

/** @import { Detail, Story } from "./types" */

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

/**
 * @param {Story | null} story
 * @param {number} logLost
 */
export function showStream(story, logLost = 0) {
  byId("stream").hidden = !story;
  byId("nothing").hidden = Boolean(story);
  if (story) {
    const { detail } = story;
    const facts = factsOf(detail);
    refill("stream-title", [sort(detail), detail.url], () => [span("quiet", sort(detail)), " ", detail.url]);
    byId("stream-title").title = detail.url;
    refill("facts", [state(detail), facts], () => [
      span(`state ${detail.open ? "open" : ""}`, state(detail)),
      ...facts.map((fact) => span("quiet", fact)),
    ]);
    setText("failure", detail.error ?? "");
    setText("gaps", gapsOf(detail, logLost).join(" "));
  }
  setStory(story);
}

follow(lanes, events, details);
