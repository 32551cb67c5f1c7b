// The rows of a stream. Only those in view are in the document.

import { byId, field, html, keepChildren, refill, setText, span } from "./dom.js";
import { chip } from "./glyphs.js";
import { select, selected, story } from "./selection.js";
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
      { class: "faults line", title: rules },
      madeBy && chip(madeBy),
      ...chips,
      span("rule quiet clips", madeBy ? `from ${rules}` : rules),
    ),
  ];
}

const [box, inner] = [byId("events"), byId("event-rows")];
/** @type {Row[]} those that pass the filters */
let rows = [];
/** @type {Row | null} while the stream is stalled */
let next = null;

box.onscroll = draw;
new ResizeObserver(() => {
  if (next) centre(next);
  draw();
}).observe(box);
byId("event-filter").oninput = byId("only-faults").oninput = () => {
  box.scrollTop = 0;
  filter();
};
box.addEventListener("keydown", (event) => {
  const page = Math.max(Math.floor(box.clientHeight / rowHeight()) - 1, 1);
  const by = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
  if (by === undefined) return;
  event.preventDefault();
  move(by);
});

/** @type {(story: Story, another: boolean) => void} */
export function show(story, another) {
  const nextBefore = another ? null : next;
  const atEnd = box.scrollTop + box.clientHeight >= box.scrollHeight - rowHeight();
  if (another) inner.replaceChildren();
  next = nextToStep(story);
  filter();
  // It keeps up with each step, and with a live stream unless the reader is looking at something.
  if (next) {
    if (next.key !== nextBefore?.key) centre(next);
  } else if (another ? story.detail.open : atEnd && !selected) box.scrollTop = box.scrollHeight;
  else if (another) box.scrollTop = 0;
  draw();
}

export function showSelected() {
  const top = (selected ? rows.indexOf(selected) : -1) * rowHeight();
  if (top >= 0) box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + rowHeight() - box.clientHeight));
  draw();
}

/** @param {number} by rows; with none selected, from the first in view */
export function move(by) {
  const current = selected ? rows.indexOf(selected) : -1;
  const firstInView = Math.ceil(box.scrollTop / rowHeight());
  const place = current < 0 && Number.isFinite(by) ? firstInView : current + by;
  const row = rows[Math.max(0, Math.min(place, rows.length - 1))];
  if (row) select(row);
}

/** In pixels. It depends on the page's width. */
const rowHeight = () => parseFloat(getComputedStyle(box).getPropertyValue("--row"));

/** @param {Row} row if the filters hide it, its place is shown */
function centre(row) {
  const above = rows.findLastIndex(({ place }) => place < row.place) + 1;
  box.scrollTop = (above + 0.5) * rowHeight() - box.clientHeight / 2;
}

function filter() {
  const [text, onlyFaults] = [field("event-filter").value.trim().toLowerCase(), field("only-faults").checked];
  const all = story?.rows ?? [];
  rows = all.filter((row) => (!onlyFaults || hasFault(row)) && (!text || searchText(row).includes(text)));
  const share = rows.length < all.length ? `${number(rows.length)} of ` : "";
  setText("event-count", share + counted(all.length, "row"));
  inner.style.height = `calc(${rows.length} * var(--row))`;
  draw();
}

function draw() {
  const height = rowHeight();
  const first = Math.max(Math.floor(box.scrollTop / height) - SPARE, 0);
  const inView = rows.slice(first, first + Math.ceil(box.clientHeight / height) + 2 * SPARE);
  const keys = inView.map(({ key }) => key);
  inner.style.paddingTop = `${first * height}px`;
  box.removeAttribute("aria-activedescendant");
  keepChildren(inner, keys, (key) => html("div", { id: `row-${key}`, role: "option" })).forEach((element, place) => {
    const row = inView[place];
    const isNext = row === next;
    element.className = `row clips-each ${row.fate?.replace(" ", "-") ?? "no-record"}`;
    element.classList.toggle("next", isNext);
    element.ariaSelected = String(row === selected);
    element.ariaPosInSet = String(first + place + 1);
    element.ariaSetSize = String(rows.length);
    element.onclick = () => select(row);
    if (row === selected) box.setAttribute("aria-activedescendant", element.id);
    refill(element, [row.fate, row.faults.length, row.item?.length, row.item?.role, isNext], () => cells(row, isNext));
  });
}
