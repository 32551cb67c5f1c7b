// The rows of a stream. Only those in view are in the document.

import { byId, field, html, keepChildren, refill, setText, span } from "./dom.js";
import { chip } from "./glyphs.js";
import { counted, duration, faultOptions, indexOf, number, typeOf } from "./words.js";

/** @import { Row, Story } from "./types" */

const ROW = 26; // pixels, as in events.css
const SPARE = 6;

/** @param {Row} row */
const dataOf = ({ item, faults }) => (item ? (item.data ?? "") : (faults[0].detail.data ?? faultOptions(faults[0])));

/** @param {Row} row */
function searchText(row) {
  const faults = row.faults.map(({ fault, rule }) => `${fault} ${rule}`);
  return [typeOf(row), dataOf(row), row.item?.eventId, row.madeBy, row.item?.rule, ...faults].join(" ").toLowerCase();
}

/** @param {Row} row */
function cells(row) {
  const { item, faults, fate, madeBy } = row;
  const sent = item ? item.pieces[0]?.ms : faults[0].ms;
  const chips = faults.map(({ fault, applied }) => chip(fault, { applied }));
  const rules = (madeBy ? [item?.rule] : faults.map(({ rule }) => rule)).join(", ");
  return [
    span("quiet", String(indexOf(row) ?? (madeBy ? "+" : ""))),
    span("quiet", item?.arrivedMs === undefined ? "" : duration(item.arrivedMs)),
    fate && fate !== "sent" ? span("fate", fate) : span("quiet", duration(sent ?? 0)),
    span(item?.eventType ? "type" : "quiet", typeOf(row)),
    span("data", dataOf(row).replace(/\r?\n|\r/g, " ↵ ")),
    html(
      "span",
      { class: "faults", title: rules },
      madeBy && chip(madeBy),
      ...chips,
      span("rule", madeBy ? `from ${rules}` : rules),
    ),
  ];
}

export class EventList {
  #box = byId("events");
  #inner = byId("event-rows");
  /** @type {Row[]} */ #all = [];
  /** @type {Row[]} those that pass the filters */ #rows = [];
  /** @type {Row | null} */ #selected = null;
  #onSelect;

  /** @param {(row: Row) => void} onSelect */
  constructor(onSelect) {
    this.#onSelect = onSelect;
    this.#box.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe(this.#box);
    byId("event-filter").oninput = byId("only-faults").oninput = () => {
      this.#box.scrollTop = 0;
      this.#filter();
    };
    this.#box.onkeydown = (event) => {
      const page = Math.max(Math.floor(this.#box.clientHeight / ROW) - 1, 1);
      const by = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[
        event.key
      ];
      if (by === undefined) return;
      event.preventDefault();
      this.move(by);
    };
  }

  /**
   * @param {Story} story
   * @param {boolean} another it is not a later state of the one on show
   */
  show({ rows, detail }, another) {
    const box = this.#box;
    const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - ROW;
    if (another) this.#inner.replaceChildren();
    this.#all = rows;
    this.#selected = rows.find((row) => !another && row.key === this.#selected?.key) ?? null;
    this.#filter();
    // It keeps up with a live stream, unless the reader is looking at something.
    if (another ? detail.open : atEnd && !this.#selected) box.scrollTop = box.scrollHeight;
    else if (another) box.scrollTop = 0;
    this.#draw();
  }

  /** @param {Row | null} row */
  select(row) {
    this.#selected = row;
    const [box, top] = [this.#box, (row ? this.#rows.indexOf(row) : -1) * ROW];
    if (top >= 0) box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + ROW - box.clientHeight));
    this.#draw();
  }

  /** @param {number} by rows; with none selected, from the first in view */
  move(by) {
    const current = this.#selected ? this.#rows.indexOf(this.#selected) : -1;
    const place = current < 0 && Number.isFinite(by) ? Math.ceil(this.#box.scrollTop / ROW) : current + by;
    const row = this.#rows[Math.max(0, Math.min(place, this.#rows.length - 1))];
    if (row) this.#onSelect(row);
  }

  #filter() {
    const [text, onlyFaults] = [field("event-filter").value.trim().toLowerCase(), field("only-faults").checked];
    this.#rows = this.#all.filter(
      (row) => (!onlyFaults || row.faults.length > 0 || row.madeBy) && (!text || searchText(row).includes(text)),
    );
    const share = this.#rows.length < this.#all.length ? `${number(this.#rows.length)} of ` : "";
    setText(byId("event-count"), share + counted(this.#all.length, "row"));
    this.#inner.style.height = `${this.#rows.length * ROW}px`;
    this.#draw();
  }

  #draw() {
    const box = this.#box;
    const first = Math.max(Math.floor(box.scrollTop / ROW) - SPARE, 0);
    const rows = this.#rows.slice(first, first + Math.ceil(box.clientHeight / ROW) + 2 * SPARE);
    const keys = rows.map(({ key }) => key);
    this.#inner.style.paddingTop = `${first * ROW}px`;
    box.removeAttribute("aria-activedescendant");
    keepChildren(this.#inner, keys, (key) => html("div", { id: `row-${key}`, role: "option" })).forEach(
      (element, place) => {
        const row = rows[place];
        element.className = `row ${row.fate?.replace(" ", "-") ?? "no-record"}`;
        element.ariaSelected = String(row === this.#selected);
        element.ariaPosInSet = String(first + place + 1);
        element.ariaSetSize = String(this.#rows.length);
        element.onclick = () => this.#onSelect(row);
        if (row === this.#selected) box.setAttribute("aria-activedescendant", element.id);
        refill(element, [row.fate, row.faults.length, row.item?.length, row.item?.role], () => cells(row));
      },
    );
  }
}
