// Draws what lies behind and around the records: the ruler, the lanes, silences and the ending.

import { svg } from "./dom.js";
import { DELIVERED, LANE, UPSTREAM } from "./draw-records.js";
import { indexOf, number, state } from "./words.js";

/** @import { Detail, Frame, Row, Story } from "./types" */

const BOTTOM = DELIVERED + LANE;

/** Round positions at least 90 pixels apart. */
function roundPositions(/** @type {Frame} */ { from, to, left, right, axis }) {
  const rough = Math.max(((to - from) * 90) / (right - left), axis.name === "order" ? 1 : 0.1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, place) => (first + place) * step);
}

/**
 * @param {Row[]} rows
 * @param {Frame} frame
 */
export function drawRuler(rows, frame) {
  const positions = roundPositions(frame);
  /** @type {[position: number, text: string][]} */
  const ticks =
    frame.axis.name === "time"
      ? positions.map((ms) => [ms, frame.to < 2000 ? `${number(ms)} ms` : `${number(ms / 1000)} s`])
      : rows
          .filter((row) => positions.includes(indexOf(row) ?? NaN))
          .map((row) => [row.place + 0.5, `#${indexOf(row)}`]);
  return ticks.flatMap(([position, text]) => {
    const x = Math.round(frame.x(position)) + 0.5;
    return [
      svg("path", { class: "grid", d: `M${x} 20V${BOTTOM + 4}` }),
      svg("text", { class: "tick quiet", x, y: 15 }, text),
    ];
  });
}

/** @param {number} width */
export function drawTracks(width) {
  return [UPSTREAM, DELIVERED].map((y) => svg("rect", { class: "track", x: 0, y: y - 3, width, height: LANE + 6 }));
}

export function drawLaneNames() {
  return [
    svg("text", { class: "lane-name", x: 14, y: UPSTREAM + 15 }, "upstream"),
    svg("text", { class: "lane-name", x: 14, y: DELIVERED + 15 }, "delivered"),
  ];
}

/** @param {Frame} frame */
export function drawSilences(frame) {
  /** @param {number} position */
  const pixel = (position) => Math.round(Math.max(0, Math.min(frame.right + 200, frame.x(position))));
  const bands = frame.axis.silences.map(
    ({ from, to }) => `M${pixel(from)} ${DELIVERED - 3}H${pixel(to)}V${BOTTOM + 3}H${pixel(from)}z`,
  );
  const hatch = { id: "hatch", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  return [
    svg("pattern", hatch, svg("path", { class: "time", d: "M1 0v5" })),
    svg("path", { class: "silence", fill: "url(#hatch)", d: [...new Set(bands)].join("") }),
  ];
}

const ENDING_SHAPES = {
  open: "m0 5l6 6l-6 6",
  clean: "m0 -3v28m4 0v-28",
  abort: "m0 -3l5 5.6l-5 5.6l5 5.6l-5 5.6l5 5.6",
  reset: "m0 -3v28m3 -18l8 8m0 -8l-8 8",
  disconnect: "m0 -3v28m3 -24l8 8m0 -8l-8 8m0 4l8 8m0 -8l-8 8",
  goaway: "m0 -3v28m2 -14h9m-4 -4l4 4l-4 4",
  other: "m0 -3v6m0 5v6m0 5v6",
};

/**
 * @param {Story} story
 * @param {Frame} frame
 */
export function drawEnding({ detail }, frame) {
  const x = Math.round(frame.x(frame.axis.end)) + 9;
  const shape = detail.open ? "open" : (detail.ending ?? "other");
  const broken = detail.endedBy === "fault" || detail.endedBy === "error";
  return svg(
    "g",
    { class: `ending ${broken ? "loss" : "quiet"}`, "data-ending": shape },
    svg("path", { d: `M${x} ${DELIVERED}${ENDING_SHAPES[shape]}` }),
    svg("text", { x: x + 15, y: DELIVERED + 15 }, endingName(detail)),
  );
}

/** @param {Detail} detail */
function endingName(detail) {
  if (detail.stream || detail.open || detail.ending || detail.endedBy === "client") return state(detail).split(",")[0];
  return detail.status === null ? "no answer" : `HTTP ${detail.status}`;
}
