// The picture of a stream, with its zoom, its axis and its selection.

import { isPiledUp, orderAxis, timeAxis } from "./axis.js";
import { byId, svg } from "./dom.js";
import { drawLabels, LABELS, LINE } from "./draw-labels.js";
import { DELIVERED, drawRecords, LANE, UPSTREAM } from "./draw-records.js";
import { drawEnding, drawLaneNames, drawRuler, drawSilences, drawTracks } from "./draw-scene.js";
import { isLost } from "./story.js";

/** @import { Axis, Frame, Row, Story } from "./types" */

const NAMES = 84; // the width of the lanes' names
const ENDING = 100; // the room for the ending's mark
const AXES = { time: timeAxis, order: orderAxis };

export class Lanes {
  #element = byId("lanes");
  #selection = svg("g", { class: "selection" });
  /** @type {Story | null} */ #story = null;
  /** @type {Frame | null} */ #frame = null;
  /** @type {Axis | null} */ #axis = null;
  /** @type {Row | null} */ #selected = null;
  /** @type {Axis["name"] | null} */ #chosenAxis = null;
  /** @type {[from: number, to: number] | null} null: all of it */ #zoom = null;
  #lines = 0; // of labels; it only grows, so that a live stream does not shake the page
  #width = 0;

  /**
   * @param {(row: Row) => void} onSelect
   * @param {(rows: number) => void} onMove
   */
  constructor(onSelect, onMove) {
    const element = this.#element;
    new ResizeObserver(() => element.clientWidth !== this.#width && requestAnimationFrame(() => this.#draw())).observe(
      element,
    );
    for (const name of /** @type {const} */ (["time", "order"])) {
      byId(`axis-${name}`).onclick = () => {
        this.#chosenAxis = name;
        if (this.#story) this.show(this.#story, false);
      };
    }
    const zoomIn = (byId("zoom-in").onclick = () => this.#scale(0.5));
    const zoomOut = (byId("zoom-out").onclick = () => this.#scale(2));
    const fit = (byId("zoom-fit").onclick = () => this.#scale(Infinity));
    /** @type {Record<string, () => void>} */
    const keys = {
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      0: fit,
      ArrowLeft: () => onMove(-1),
      ArrowRight: () => onMove(1),
    };
    element.onkeydown = (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    };
    element.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    element.onpointerdown = (event) => this.#onPress(event, onSelect);
  }

  /**
   * @param {Story} story
   * @param {boolean} another it is not a later state of the one on show
   */
  show(story, another) {
    if (another) this.#lines = 0;
    const watched = !another && this.#axis?.name === "time";
    const name = this.#chosenAxis ?? (!watched && isPiledUp(story) ? "order" : "time");
    if (another || name !== this.#axis?.name) this.#zoom = null;
    for (const other of Object.keys(AXES)) byId(`axis-${other}`).ariaPressed = String(other === name);
    this.#story = story;
    this.#axis = AXES[name](story);
    this.#selected = story.rows.find((row) => !another && row.key === this.#selected?.key) ?? null;
    this.#draw();
  }

  /** @param {Row | null} row */
  select(row) {
    this.#selected = row;
    const frame = this.#frame;
    const off =
      row && frame && this.#zoom && this.#positions(row, frame.axis).every((at) => at < frame.from || at > frame.to);
    if (off) this.#look(frame.axis.came(row) - (frame.to - frame.from) / 2, frame.to - frame.from);
    else this.#drawSelection();
  }

  /**
   * Where a row is in the upstream lane, then in the delivered one.
   * @param {Row} row
   * @param {Axis} axis
   */
  #positions(row, axis) {
    if (isLost(row)) return [axis.came(row), axis.lost(row)];
    return [axis.came(row), ...(row.item?.pieces.map((_, piece) => axis.sent(row, piece)) ?? [])];
  }

  /** @type {(from: number, length: number) => void} */
  #look(from, length) {
    const end = this.#axis?.end ?? 0;
    const start = Math.max(0, Math.min(from, end - length));
    this.#zoom = length >= end ? null : [start, start + length];
    this.#draw();
  }

  /**
   * @param {number} factor
   * @param {number} [around] the position that stays put; by default the selection or the middle
   */
  #scale(factor, around) {
    if (!this.#frame) return;
    const { from, to, axis } = this.#frame;
    const fixed = around ?? (this.#selected ? axis.came(this.#selected) : (from + to) / 2);
    const length = Math.min(Math.max((to - from) * factor, 4), axis.end);
    this.#look(fixed - ((fixed - from) * length) / (to - from), length);
  }

  /** @type {(event: MouseEvent, frame: Frame) => number} */
  #positionOf(event, { from, to, left, right }) {
    return from + ((event.clientX - this.#element.getBoundingClientRect().left - left) * (to - from)) / (right - left);
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    const frame = this.#frame;
    if (!frame) return;
    event.preventDefault();
    const length = frame.to - frame.from;
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.#look(frame.from + (event.deltaX * length) / this.#width, length);
    else this.#scale(Math.exp(event.deltaY / 300), this.#positionOf(event, frame));
  }

  /**
   * A drag pans, and a click selects the label's row or the nearest one in the lane.
   * @param {PointerEvent} press
   * @param {(row: Row) => void} onSelect
   */
  #onPress(press, onSelect) {
    const [element, frame, rows] = [this.#element, this.#frame, this.#story?.rows];
    if (!frame || !rows || press.button !== 0) return;
    const pressed = this.#positionOf(press, frame);
    const labelled = /** @type {Element} */ (press.target).closest("[data-row]")?.getAttribute("data-row");
    const inUpstream = press.clientY - element.getBoundingClientRect().top < (UPSTREAM + LANE + DELIVERED) / 2;
    let dragged = false;
    element.setPointerCapture(press.pointerId);
    element.onpointermove = (event) => {
      dragged ||= Math.abs(event.clientX - press.clientX) > 3;
      if (dragged) this.#look(frame.from + pressed - this.#positionOf(event, frame), frame.to - frame.from);
    };
    element.onpointerup = element.onpointercancel = () => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      if (dragged || rows.length === 0) return;
      const distances = rows.map((row) => {
        const [came, ...sent] = this.#positions(row, frame.axis);
        if (row.fate === "waiting" || row.fate === "not sent" ? !inUpstream : inUpstream && row.madeBy) return Infinity;
        return (inUpstream || !sent.length ? [came] : sent).reduce(
          (least, at) => Math.min(least, Math.abs(at - pressed)),
          Infinity,
        );
      });
      onSelect(rows[labelled ? Number(labelled) : distances.indexOf(distances.reduce((a, b) => Math.min(a, b)))]);
    };
  }

  #draw() {
    const [story, axis, width] = [this.#story, this.#axis, (this.#width = this.#element.clientWidth)];
    if (!story || !axis || width <= NAMES + ENDING + 20) return;
    const [from, to] = this.#zoom ?? [0, axis.end];
    const [left, right] = [NAMES + 16, width - ENDING];
    /** @type {Frame} */
    const frame = { axis, from, to, left, right, x: (at) => left + ((at - from) * (right - left)) / (to - from) };
    this.#frame = frame;
    const room = ((right - left) * axis.end) / (to - from) / Math.max(story.rows.length, 1);
    const labels = drawLabels(story.rows, frame, width - 4);
    this.#lines = Math.max(this.#lines, labels.lines, 1);
    this.#element.setAttribute("height", String(LABELS + this.#lines * LINE + 4));
    this.#element.classList.toggle("zoomed", this.#zoom !== null);
    this.#element.replaceChildren(
      ...drawTracks(width),
      svg("clipPath", { id: "plot" }, svg("rect", { x: NAMES, width, height: "100%" })),
      svg(
        "g",
        { "clip-path": "url(#plot)" },
        ...drawRuler(story.rows, frame),
        ...drawSilences(frame),
        ...drawRecords(story.rows, frame, Math.max(2, Math.min(5, Math.floor(room / 2.5)))),
        drawEnding(story, frame),
        this.#selection,
      ),
      ...labels.shapes,
      ...drawLaneNames(),
    );
    this.#drawSelection();
  }

  #drawSelection() {
    const [row, frame] = [this.#selected, this.#frame];
    if (!row || !frame) return this.#selection.replaceChildren();
    const [came, ...sent] = this.#positions(row, frame.axis).map((at) => Math.round(frame.x(at)));
    /** @type {(xs: number[], y: number) => SVGElement} */
    const ring = (xs, y) =>
      svg("rect", { x: xs[0] - 6, y: y - 4, width: xs[xs.length - 1] - xs[0] + 12, height: LANE + 8, rx: 4 });
    const inDelivered = sent.length ? sent : row.item ? null : [came];
    this.#selection.replaceChildren(
      ...(row.item?.offset === undefined ? [] : [ring([came], UPSTREAM)]),
      ...(inDelivered ? [ring(inDelivered, DELIVERED)] : []),
    );
  }
}
