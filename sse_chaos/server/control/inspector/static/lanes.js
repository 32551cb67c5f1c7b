// The picture of a stream, with its zoom, its axis and its selection.

import { isPiledUp, orderAxis, timeAxis } from "./axis.js";
import { byId, svg } from "./dom.js";
import { drawLabels, LABELS, LINE } from "./draw-labels.js";
import { DELIVERED, drawRecords, LANE, UPSTREAM } from "./draw-records.js";
import { drawEnding, drawLaneNames, drawRuler, drawSilences, drawTracks } from "./draw-scene.js";
import { move } from "./event-list.js";
import { select, selected, story } from "./selection.js";
import { isLost } from "./story.js";

/** @import { Axis, Frame, Row, Story } from "./types" */

const NAMES = 84; // the width of the lanes' names
const ENDING = 100; // the room for the ending's mark
const AXES = { time: timeAxis, order: orderAxis };
/** @type {Record<string, () => void>} */
const KEYS = {
  "+": () => scale(0.5),
  "=": () => scale(0.5),
  "-": () => scale(2),
  0: () => scale(Infinity),
  ArrowLeft: () => move(-1),
  ArrowRight: () => move(1),
};

const element = byId("lanes");
const rings = svg("g", { class: "selection" });
/** @type {Frame | null} */ let frame = null;
/** @type {Axis | null} */ let axis = null;
/** @type {Axis["name"] | null} */ let chosenAxis = null;
/** @type {[from: number, to: number] | null} null: all of it */ let zoom = null;
let lines = 0; // of labels; it only grows, so that a live stream does not shake the page
let width = 0;

new ResizeObserver(() => element.clientWidth !== width && requestAnimationFrame(draw)).observe(element);
for (const name of /** @type {const} */ (["time", "order"])) {
  byId(`axis-${name}`).onclick = () => {
    chosenAxis = name;
    if (story) show(story, false);
  };
}
byId("zoom-in").onclick = KEYS["+"];
byId("zoom-out").onclick = KEYS["-"];
byId("zoom-fit").onclick = KEYS[0];
element.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
element.addEventListener("wheel", onWheel, { passive: false });
element.addEventListener("pointerdown", (press) => {
  if (frame && story && press.button === 0) onPress(press, frame, story.rows);
});

/** @type {(story: Story, another: boolean) => void} */
export function show(story, another) {
  if (another) lines = 0;
  const watched = !another && axis?.name === "time";
  const name = chosenAxis ?? (!watched && isPiledUp(story) ? "order" : "time");
  if (another || name !== axis?.name) zoom = null;
  for (const other of Object.keys(AXES)) byId(`axis-${other}`).ariaPressed = String(other === name);
  axis = AXES[name](story);
  draw();
}

export function showSelected() {
  if (!selected || !frame || !zoom) return drawSelection();
  const { from, to, axis } = frame;
  if (positions(selected, axis).some((at) => from <= at && at <= to)) drawSelection();
  else look(axis.came(selected) - (to - from) / 2, to - from);
}

/**
 * Where a row is in the upstream lane, then in the delivered one.
 * @param {Row} row
 * @param {Axis} axis
 */
function positions(row, axis) {
  if (isLost(row)) return [axis.came(row), axis.lost(row)];
  return [axis.came(row), ...(row.item?.pieces.map((_, piece) => axis.sent(row, piece)) ?? [])];
}

/** @type {(from: number, length: number) => void} */
function look(from, length) {
  const end = axis?.end ?? 0;
  const start = Math.max(0, Math.min(from, end - length));
  zoom = length >= end ? null : [start, start + length];
  draw();
}

/**
 * @param {number} factor
 * @param {number} [around] the position that stays put; by default the selection or the middle
 */
function scale(factor, around) {
  if (!frame) return;
  const { from, to, axis } = frame;
  const fixed = around ?? (selected ? axis.came(selected) : (from + to) / 2);
  const length = Math.min(Math.max((to - from) * factor, 4), axis.end);
  look(fixed - ((fixed - from) * length) / (to - from), length);
}

/** @type {(event: MouseEvent, frame: Frame) => number} */
function positionOf(event, { from, to, left, right }) {
  return from + ((event.clientX - element.getBoundingClientRect().left - left) * (to - from)) / (right - left);
}

/** @param {WheelEvent} event */
function onWheel(event) {
  if (!frame) return;
  event.preventDefault();
  const length = frame.to - frame.from;
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
    look(frame.from + (event.deltaX * length) / width, length);
  else scale(Math.exp(event.deltaY / 300), positionOf(event, frame));
}

/**
 * A drag pans, and a click selects the label's row or the nearest one in the lane.
 * @type {(press: PointerEvent, frame: Frame, rows: Row[]) => void}
 */
function onPress(press, frame, rows) {
  const pressed = positionOf(press, frame);
  const labelled = /** @type {Element} */ (press.target).closest("[data-row]")?.getAttribute("data-row");
  const inUpstream = press.clientY - element.getBoundingClientRect().top < (UPSTREAM + LANE + DELIVERED) / 2;
  let dragged = false;
  element.setPointerCapture(press.pointerId);
  element.onpointermove = (event) => {
    dragged ||= Math.abs(event.clientX - press.clientX) > 3;
    if (dragged) look(frame.from + pressed - positionOf(event, frame), frame.to - frame.from);
  };
  element.onpointerup = element.onpointercancel = () => {
    element.onpointermove = element.onpointerup = element.onpointercancel = null;
    if (dragged || rows.length === 0) return;
    const distances = rows.map((row) => {
      const [came, ...sent] = positions(row, frame.axis);
      if (row.fate === "waiting" || row.fate === "not sent" ? !inUpstream : inUpstream && row.madeBy) return Infinity;
      return (inUpstream || !sent.length ? [came] : sent).reduce(
        (least, at) => Math.min(least, Math.abs(at - pressed)),
        Infinity,
      );
    });
    select(rows[labelled ? Number(labelled) : distances.indexOf(distances.reduce((a, b) => Math.min(a, b)))]);
  };
}

function draw() {
  width = element.clientWidth;
  if (!story || !axis || width <= NAMES + ENDING + 20) return;
  const [from, to] = zoom ?? [0, axis.end];
  const [left, right] = [NAMES + 16, width - ENDING];
  frame = { axis, from, to, left, right, x: (at) => left + ((at - from) * (right - left)) / (to - from) };
  const room = ((right - left) * axis.end) / (to - from) / Math.max(story.rows.length, 1);
  const labels = drawLabels(story.rows, frame, width - 4);
  lines = Math.max(lines, labels.lines, 1);
  element.setAttribute("height", String(LABELS + lines * LINE + 4));
  element.classList.toggle("zoomed", zoom !== null);
  element.replaceChildren(
    ...drawTracks(width),
    svg("clipPath", { id: "plot" }, svg("rect", { x: NAMES, width, height: "100%" })),
    svg(
      "g",
      { "clip-path": "url(#plot)" },
      ...drawRuler(story.rows, frame),
      ...drawSilences(frame),
      ...drawRecords(story.rows, frame, Math.max(2, Math.min(5, Math.floor(room / 2.5)))),
      drawEnding(story, frame),
      rings,
    ),
    ...labels.shapes,
    ...drawLaneNames(),
  );
  drawSelection();
}

function drawSelection() {
  if (!selected || !frame) return rings.replaceChildren();
  const [row, { axis, x }] = [selected, frame];
  const [came, ...sent] = positions(row, axis).map((at) => Math.round(x(at)));
  /** @type {(xs: number[], y: number) => SVGElement} */
  const ring = (xs, y) =>
    svg("rect", { x: xs[0] - 6, y: y - 4, width: xs[xs.length - 1] - xs[0] + 12, height: LANE + 8, rx: 4 });
  const inDelivered = sent.length ? sent : row.item ? null : [came];
  rings.replaceChildren(
    ...(row.item?.offset === undefined ? [] : [ring([came], UPSTREAM)]),
    ...(inDelivered ? [ring(inDelivered, DELIVERED)] : []),
  );
}
