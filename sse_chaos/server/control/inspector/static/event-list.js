// The rows of a stream. Only those in view are in the document.

import { byId, field, html, keepChildren, refill, setText, span } from "./dom.js";
import { chip } from "./glyphs.js";
import { hasFault, nextToStep } from "./story.js";
import { counted, duration, faultOptions, indexOf, number, typeOf } from "./words.js";

/** @import { Row, Story } from "./types" */

const SPARE = 6; // rows drawn beyond each edge

/** @param {Row} row */
const dataOf = ({ item, faults }) => (item ? (item.data ?? "") : (faults[0].detail.data ?? faultOptions(faults[0])));

/** @param {Row} row */
function searchText(row) {
  const faults = row.faults.map(({ fault, rule }) => `${fault} ${rule}`);
  return [typeOf(row), dataOf(row), row.item?.eventId, row.madeBy, row.item?.rule, ...faults].join(" ").toLowerCase();
}

/**
 * @param {Row} row
 * @param {boolean} isNext a step would let it through
 */
function cells(row, isNext) {
  const { item, faults, fate, madeBy } = row;
  const sent = item ? item.pieces[0]?.ms : faults[0].ms;
  const chips = faults.map(({ fault, applied }) => chip(fault, { applied }));
  const rules = (madeBy ? [item?.rule] : faults.map(({ rule }) => rule)).join(", ");
  return [
    span("quiet", String(indexOf(row) ?? (madeBy ? "+" : ""))),
    span("quiet", item?.arrivedMs === undefined ? "" : duration(item.arrivedMs)),
    fate && fate !== "sent" ? span("fate", isNext ? "next" : fate) : span("quiet", duration(sent ?? 0)),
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

/** The list of a stream's rows, with its filters and its keys. */
export class EventList {
  #box = byId("events");
  #inner = byId("event-rows");
  /** @type {Row[]} */ #all = [];
  /** @type {Row[]} those that pass the filters */ #rows = [];
  /** @type {Row | null} */ #selected = null;
  /** @type {Row | null} while the stream is stalled */ #next = null;
  #onSelect;

  /** @param {(row: Row) => void} onSelect */
  constructor(onSelect) {
    this.#onSelect = onSelect;
    this.#box.onscroll = () => this.#draw();
    new ResizeObserver(() => {
      if (this.#next) this.#centre(this.#next);
      this.#draw();
    }).observe(this.#box);
    byId("event-filter").oninput = byId("only-faults").oninput = () => {
      this.#box.scrollTop = 0;
      this.#filter();
    };
    this.#box.onkeydown = (event) => {
      const page = Math.max(Math.floor(this.#box.clientHeight / this.#rowHeight) - 1, 1);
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
  show(story, another) {
    const [{ rows, detail }, box, nextBefore] = [story, this.#box, another ? null : this.#next];
    const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - this.#rowHeight;
    if (another) this.#inner.replaceChildren();
    this.#all = rows;
    this.#selected = rows.find((row) => !another && row.key === this.#selected?.key) ?? null;
    this.#next = nextToStep(story);
    this.#filter();
    // It keeps up with each step, and with a live stream unless the reader is looking at something.
    if (this.#next) {
      if (this.#next.key !== nextBefore?.key) this.#centre(this.#next);
    } else if (another ? detail.open : atEnd && !this.#selected) box.scrollTop = box.scrollHeight;
    else if (another) box.scrollTop = 0;
    this.#draw();
  }

  /** @param {Row | null} row */
  select(row) {
    this.#selected = row;
    const [box, height] = [this.#box, this.#rowHeight];
    const top = (row ? this.#rows.indexOf(row) : -1) * height;
    if (top >= 0) box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + height - box.clientHeight));
    this.#draw();
  }

  /** @param {number} by rows; with none selected, from the first in view */
  move(by) {
    const current = this.#selected ? this.#rows.indexOf(this.#selected) : -1;
    const firstInView = Math.ceil(this.#box.scrollTop / this.#rowHeight);
    const place = current < 0 && Number.isFinite(by) ? firstInView : current + by;
    const row = this.#rows[Math.max(0, Math.min(place, this.#rows.length - 1))];
    if (row) this.#onSelect(row);
  }

  /** In pixels. It depends on the page's width. */
  get #rowHeight() {
    return parseFloat(getComputedStyle(this.#box).getPropertyValue("--row"));
  }

  /** @param {Row} row if the filters hide it, its place is shown */
  #centre(row) {
    const above = this.#rows.findLastIndex(({ place }) => place < row.place) + 1;
    this.#box.scrollTop = (above + 0.5) * this.#rowHeight - this.#box.clientHeight / 2;
  }

  #filter() {
    const [text, onlyFaults] = [field("event-filter").value.trim().toLowerCase(), field("only-faults").checked];
    this.#rows = this.#all.filter(
      (row) => (!onlyFaults || hasFault(row)) && (!text || searchText(row).includes(text)),
    );
    const share = this.#rows.length < this.#all.length ? `${number(this.#rows.length)} of ` : "";
    setText(byId("event-count"), share + counted(this.#all.length, "row"));
    this.#inner.style.height = `calc(${this.#rows.length} * var(--row))`;
    this.#draw();
  }

  #draw() {
    const [box, height] = [this.#box, this.#rowHeight];
    const first = Math.max(Math.floor(box.scrollTop / height) - SPARE, 0);
    const rows = this.#rows.slice(first, first + Math.ceil(box.clientHeight / height) + 2 * SPARE);
    const keys = rows.map(({ key }) => key);
    this.#inner.style.paddingTop = `${first * height}px`;
    box.removeAttribute("aria-activedescendant");
    keepChildren(this.#inner, keys, (key) => html("div", { id: `row-${key}`, role: "option" })).forEach(
      (element, place) => {
        const row = rows[place];
        const isNext = row === this.#next;
        element.className = `row ${row.fate?.replace(" ", "-") ?? "no-record"}`;
        element.classList.toggle("next", isNext);
        element.ariaSelected = String(row === this.#selected);
        element.ariaPosInSet = String(first + place + 1);
        element.ariaSetSize = String(this.#rows.length);
        element.onclick = () => this.#onSelect(row);
        if (row === this.#selected) box.setAttribute("aria-activedescendant", element.id);
        refill(element, [row.fate, row.faults.length, row.item?.length, row.item?.role, isNext], () => cells(row, isNext));
      },
    );
  }
}
