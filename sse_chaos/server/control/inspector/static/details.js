// The panel beside the events: the selected row's faults and bytes, or else the request itself.

import { byId, html, refill, setText, span } from "./dom.js";
import { frameData } from "./frame-data.js";
import { chip } from "./glyphs.js";
import { visibleBytes } from "./visible-bytes.js";
import { counted, duration, faultOptions, indexOf, typeOf } from "./words.js";

/** @import { Detail, Fault, Item, ReadBytes, Row, Side, Story } from "./types" */

const SHOWN_PIECES = 200;
const NO_BYTES = {
  dropped: "Nothing: the record was dropped.",
  replaced: "Nothing: other records went in its place.",
  waiting: "Nothing yet.",
  "not sent": "Nothing: the stream ended first.",
  "not kept": "Unknown: the proxy kept only the start of this stream.",
  sent: "",
};

/** @type {(title: string, about: string) => HTMLElement} */
const heading = (title, about) => html("h3", {}, title, " ", span("quiet", about));

/** @param {string} text */
const note = (text) => html("p", { class: "quiet" }, text);

/** @param {Fault} fault */
function faultLine(fault) {
  const about = `${fault.applied ? "" : "not applied; "}${faultOptions(fault)}`;
  return html(
    "p",
    { class: "fault" },
    chip(fault.fault, fault),
    " ",
    span("type", fault.rule),
    " ",
    span("quiet", about),
  );
}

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
 * @param {Row} row
 * @param {Item} item
 * @param {Uint8Array} bytes all that was delivered
 * @param {boolean} ofSocket
 */
function deliveredParts({ chunks }, row, { pieces, cutOff }, bytes, ofSocket) {
  const size = pieces.reduce((sum, piece) => sum + piece.length, 0);
  const shown = pieces.slice(0, SHOWN_PIECES).flatMap(({ offset, length, ms, chunk }, place) => {
    const others = (chunks.get(chunk) ?? 1) - 1;
    const shared = others > 0 ? `, shared with ${counted(others, "other record")}` : "";
    const label = `chunk ${chunk}, ${duration(ms)}${shared}`;
    return [
      html("p", { class: place ? "cut" : "chunk" }, place ? `cut, then ${label}` : label),
      visibleBytes(bytes.subarray(offset, offset + length), ofSocket),
    ];
  });
  return [
    heading("Delivered", pieces.length ? `${counted(size, "byte")} in ${counted(pieces.length, "piece")}` : ""),
    row.fate &&
      row.fate !== "sent" &&
      note(row.fate === "dropped" && size ? "Only its blank line." : NO_BYTES[row.fate]),
    ...shown,
    pieces.length > SHOWN_PIECES && note(`And ${counted(pieces.length - SHOWN_PIECES, "more piece")}.`),
    cutOff !== undefined && html("p", { class: "cut" }, `cut off: ${counted(cutOff, "byte")} never sent`),
  ];
}

export class Details {
  #panel = byId("bytes");
  #turn = 0;
  #scrolledFor = "";
  #readBytes;

  /** @param {ReadBytes} readBytes */
  constructor(readBytes) {
    this.#readBytes = readBytes;
  }

  /**
   * @param {Story} story
   * @param {Row | null} row
   */
  async show(story, row) {
    const [{ detail }, turn] = [story, ++this.#turn];
    const request = [detail.id, detail.startedAt];
    byId("show-request").hidden = !row;
    if (!row) {
      this.#scrolledFor = "";
      setText(byId("bytes-title"), "Request");
      return refill(this.#panel, [request, detail.body.length], () => requestParts(detail));
    }
    const { item } = row;
    const id = item?.eventId ? `, id ${item.eventId}` : "";
    setText(byId("bytes-title"), `${indexOf(row) === null ? "" : `#${indexOf(row)} `}${typeOf(row)}${id}`);
    const state = [request, row.key, row.fate, row.faults.length, item?.length, item?.pieces.length];
    const faults = () => [
      ...row.faults.map(faultLine),
      row.madeBy && html("p", { class: "fault" }, chip(row.madeBy), " Sent by ", span("type", item?.rule)),
    ];
    if (!item) return refill(this.#panel, state, faults);

    const [start, last] = [item.offset ?? 0, item.pieces.at(-1)];
    const end = start + (item.length ?? 0);
    /** @type {(side: Side, length: number) => Promise<Uint8Array>} */
    const read = async (side, length) => (length ? this.#readBytes(detail, side, length) : new Uint8Array());
    try {
      const upstream = await read("upstream", end);
      const delivered = await read("delivered", last ? last.offset + last.length : 0);
      if (turn !== this.#turn) return;
      const ofSocket = detail.direction !== undefined;
      const ofFrames = detail.framing === "aws-eventstream";
      this.#panel.classList.toggle("binary", ofFrames);
      const sent = item.pieces.length ? delivered.subarray(item.pieces[0].offset) : upstream.subarray(start, end);
      const data = ofFrames && frameData(sent);
      refill(this.#panel, state, () => [
        ...faults(),
        data && heading("Data", item.pieces.length ? "as delivered" : ""),
        data,
        html("div", { "data-side": "delivered" }, ...deliveredParts(story, row, item, delivered, ofSocket)),
        end > 0 &&
          html(
            "div",
            { "data-side": "upstream" },
            heading("Upstream", `${counted(end - start, "byte")}, ${duration(item.arrivedMs ?? 0)}`),
            visibleBytes(upstream.subarray(start, end), ofSocket),
          ),
      ]);
      if (this.#scrolledFor !== String([request, row.key])) this.#bringCutIntoView();
      this.#scrolledFor = String([request, row.key]);
    } catch (error) {
      if (turn === this.#turn)
        refill(this.#panel, turn, () => [...faults(), note(/** @type {Error} */ (error).message)]);
    }
  }

  /** A cut is what the reader came for, so a low panel scrolls to it and the bytes that follow it. */
  #bringCutIntoView() {
    this.#panel.scrollTop = 0;
    const cut = this.#panel.querySelector(".cut");
    if (!cut) return;
    const [mark, box] = [cut.getBoundingClientRect(), this.#panel.getBoundingClientRect()];
    const hidden = (cut.nextElementSibling ?? cut).getBoundingClientRect().bottom + 4 - box.bottom;
    const toMiddle = (mark.top + mark.bottom - box.top - box.bottom) / 2;
    this.#panel.scrollTop = Math.min(hidden, toMiddle);
  }
}
