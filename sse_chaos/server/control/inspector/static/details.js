// The panel beside the events: the selected row's faults and bytes, or else the request itself.

import { byId, html, refill, setText, span } from "./dom.js";
import { frameData } from "./frame-data.js";
import { chip } from "./glyphs.js";
import { select, selected, story } from "./selection.js";
import { visibleBytes } from "./visible-bytes.js";
import { counted, duration, faultOptions, indexOf, typeOf } from "./words.js";

/** @import { Child } from "./dom.js" */
/** @import { Detail, Fault, Item, Side, Story } from "./types" */

const SHOWN_PIECES = 200;
const NO_BYTES = {
  dropped: "Nothing: the record was dropped.",
  replaced: "Nothing: other records went in its place.",
  waiting: "Nothing yet.",
  "not sent": "Nothing: the stream ended first.",
  "not kept": "Unknown: the proxy kept only the start of this stream.",
};

/** @type {(title: string, about: string) => HTMLElement} */
const heading = (title, about) => html("h3", {}, title, " ", span("quiet", about));

/** @param {string} text */
const note = (text) => html("p", { class: "quiet" }, text);

/** @param {Fault} fault */
function faultLine(fault) {
  const about = `${fault.applied ? "" : "not applied; "}${faultOptions(fault)}`;
  return html("p", { class: "fault" }, chip(fault.fault, fault), " ", span("type", fault.rule), " ", span("quiet", about));
}

/** @param {Story} story */
const isBinary = ({ detail }) => detail.framing === "aws-eventstream";

/** @param {Detail} detail */
function requestParts({ headers, body, cut, method, url, startedAt }) {
  const lines = Object.entries(headers).flatMap(([name, value]) => [span("quiet", `${name}: `), `${value}\n`]);
  return [
    note("Select an event to see its bytes."),
    heading("Head", new Date(startedAt).toLocaleTimeString()),
    html("pre", {}, `${method} ${url}\n`, ...lines),
    body && heading("Body", cut.body ? "only its start was kept" : ""),
    body && html("pre", {}, body),
  ];
}

/**
 * @param {Story} story
 * @param {Item} item
 * @param {Uint8Array} bytes all that was delivered
 * @param {boolean} ofSocket
 */
function deliveredParts({ chunks }, { fate, pieces, cutOff }, bytes, ofSocket) {
  const size = pieces.reduce((sum, piece) => sum + piece.length, 0);
  const shown = pieces.slice(0, SHOWN_PIECES).flatMap(({ offset, length, ms, chunk }, place) => {
    const others = (chunks.get(chunk) ?? 1) - 1;
    const shared = others > 0 ? `, shared with ${counted(others, "other record")}` : "";
    const label = `chunk ${chunk}, ${duration(ms)}${shared}`;
    return [
      html("p", { class: place ? "cut line" : "chunk" }, place ? `cut, then ${label}` : label),
      visibleBytes(bytes.subarray(offset, offset + length), ofSocket),
    ];
  });
  return [
    heading("Delivered", pieces.length ? `${counted(size, "byte")} in ${counted(pieces.length, "piece")}` : ""),
    fate !== "sent" && note(fate === "dropped" && size ? "Only its blank line." : NO_BYTES[fate]),
    ...shown,
    pieces.length > SHOWN_PIECES && note(`And ${counted(pieces.length - SHOWN_PIECES, "more piece")}.`),
    cutOff !== undefined && html("p", { class: "cut line" }, `cut off: ${counted(cutOff, "byte")} never sent`),
  ];
}

const panel = byId("bytes");
let latestTurn = 0;
let scrolledFor = "";

byId("show-request").onclick = () => {
  select(null);
  panel.focus();
};

/** @type {(story: Story, item: Item, upstream: Uint8Array, delivered: Uint8Array) => Child[]} */
function bytesParts(story, item, upstream, delivered) {
  const [ofSocket, first] = [story.detail.direction !== undefined, item.pieces.at(0)];
  const record = upstream.subarray(item.offset, (item.offset ?? 0) + (item.length ?? 0));
  const data = isBinary(story) && frameData(first ? delivered.subarray(first.offset) : record);
  const came = heading("Upstream", `${counted(record.length, "byte")}, ${duration(item.arrivedMs ?? 0)}`);
  return [
    data && heading("Data", first ? "as delivered" : ""),
    data,
    html("div", { "data-side": "delivered" }, ...deliveredParts(story, item, delivered, ofSocket)),
    record.length > 0 && html("div", { "data-side": "upstream" }, came, visibleBytes(record, ofSocket)),
  ];
}

/** @type {(story: Story, side: Side, last?: { offset?: number, length?: number }) => Promise<Uint8Array>} */
async function readUpTo(story, side, { offset = 0, length = 0 } = {}) {
  return offset + length ? story.read(side, offset + length) : new Uint8Array();
}

export async function show() {
  const [shown, row, turn] = [story, selected, ++latestTurn];
  if (!shown) return;
  byId("show-request").hidden = !row;
  if (!row) {
    scrolledFor = "";
    setText("bytes-title", "Request");
    return refill(panel, [shown.name, shown.detail.body.length], () => requestParts(shown.detail));
  }
  const { item, faults, madeBy } = row;
  const id = item?.eventId ? `, id ${item.eventId}` : "";
  setText("bytes-title", `${indexOf(row) === null ? "" : `#${indexOf(row)} `}${typeOf(row)}${id}`);
  const reads = item ? [readUpTo(shown, "upstream", item), readUpTo(shown, "delivered", item.pieces.at(-1))] : [];
  const sides = await Promise.all(reads).catch((/** @type {Error} */ error) => error.message);
  if (turn !== latestTurn) return;
  const name = `${shown.name} ${row.key}`;
  panel.classList.toggle("binary", isBinary(shown));
  refill(panel, [name, row.fate, faults.length, item?.length, item?.pieces.length, typeof sides], () => [
    ...faults.map(faultLine),
    madeBy && html("p", { class: "fault" }, chip(madeBy), " Sent by ", span("type", item?.rule)),
    ...(typeof sides === "string" ? [note(sides)] : item ? bytesParts(shown, item, sides[0], sides[1]) : []),
  ]);
  if (scrolledFor !== name) bringCutIntoView();
  scrolledFor = name;
}

export const showSelected = show;

/** A cut is what the reader came for, so a low panel scrolls to it and the bytes that follow it. */
function bringCutIntoView() {
  panel.scrollTop = 0;
  const cut = panel.querySelector(".cut");
  if (!cut) return;
  const [mark, box] = [cut.getBoundingClientRect(), panel.getBoundingClientRect()];
  const hidden = (cut.nextElementSibling ?? cut).getBoundingClientRect().bottom + 4 - box.bottom;
  const toMiddle = (mark.top + mark.bottom - box.top - box.bottom) / 2;
  panel.scrollTop = Math.min(hidden, toMiddle);
}
