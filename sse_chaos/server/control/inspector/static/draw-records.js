// Draws the records in the two lanes. All shapes of one class make one path, and shapes that
// fall on the same pixels are drawn once, so the cost to the browser does not grow with the stream.

import { svg } from "./dom.js";
import { familyOf } from "./glyphs.js";
import { faultsThat, isLost } from "./story.js";

/** @import { Frame, Row } from "./types" */

export const LANE = 22;
export const UPSTREAM = 30;
export const DELIVERED = 100;

const UNDERMOST = ["link plain", "link time", "bar unsent", "bar plain", "bar time"];
const FAR = 1e6; // browsers draw wrongly past some such coordinate

/** @param {Row} row */
function tintOf(row) {
  const applied = row.faults.findLast(({ actsOn, applied }) => applied && actsOn === "record");
  const fault = row.madeBy ?? applied?.fault;
  return fault ? familyOf(fault) : "plain";
}

/**
 * @param {Row[]} rows
 * @param {Frame} frame
 * @param {number} width of a record's bar
 */
export function drawRecords(rows, frame, width) {
  /** @type {Map<string, Set<string>>} */
  const paths = new Map(UNDERMOST.map((className) => [className, new Set()]));
  /** @type {(className: string, path: string) => void} */
  const add = (className, path) => void paths.set(className, (paths.get(className) ?? new Set()).add(path));
  /** @type {(x: number, y: number, height: number) => string} */
  const bar = (x, y, height) => `M${x - width / 2} ${y}h${width}v${height}h${-width}z`;
  /** @param {number} position */
  const pixel = (position) => Math.max(-FAR, Math.min(FAR, Math.round(frame.x(position)))) + (width % 2) / 2;

  for (const row of rows) {
    const { item, fate } = row;
    if (!item) continue;
    const came = pixel(frame.axis.came(row));
    // It shares a write with the record that overtook it, and would hide it.
    const behind = frame.axis.name === "time" && faultsThat(row, "holds").length > 0 ? width + 1 : 0;
    const sent = item.pieces.length ? pixel(frame.axis.sent(row, item.pieces.length - 1)) + behind : came;
    const last = isLost(row) ? pixel(frame.axis.lost(row)) : sent;
    if (Math.max(came, last) < frame.left - 20 || Math.min(came, last) > frame.right + 20) continue;
    const tint = tintOf(row);
    const small = item.role === "comment" || item.role === "filler";
    const [inset, height] = small ? [LANE / 2 - 3, 6] : [0, LANE];
    const fromUpstream = item.offset !== undefined;
    if (fromUpstream) add(`bar ${fate === "sent" ? "plain" : "unsent"}`, bar(came, UPSTREAM + inset, height));

    if (isLost(row)) {
      add("link broken loss", `M${came} ${UPSTREAM + LANE}L${last} ${DELIVERED - 18}`);
      add("cross loss", `M${last - 3} ${DELIVERED - 17}l6 6m0 -6l-6 6`);
      add("hole loss", `M${last - width / 2 - 1} ${DELIVERED + 0.5}h${width + 2}v${LANE - 1}h${-width - 2}z`);
      continue;
    }

    // A piece is as tall as its share of the record, so that a split is a staircase.
    const whole = item.pieces.reduce((sum, piece) => sum + piece.length, item.cutOff ?? 0);
    let before = 0;
    item.pieces.forEach((piece, place) => {
      const x = pixel(frame.axis.sent(row, place)) + behind;
      const top = DELIVERED + inset + Math.floor((before / whole) * height);
      before += piece.length;
      if (fromUpstream && (place < 4 || x === last))
        add(`link ${tint}`, `M${came} ${UPSTREAM + LANE}L${x} ${DELIVERED}`);
      if (row.madeBy) add(`added ${tint}`, `M${x} ${DELIVERED - 10}l4 4l-4 4l-4 -4z`);
      const gap = place < item.pieces.length - 1 ? 1 : 0;
      add(`bar ${tint}`, bar(x, top, Math.max(Math.round((piece.length / whole) * height) - gap, 2)));
    });
    if (item.cutOff) add("hole loss", bar(last, DELIVERED + 0.5, LANE - 1));
    if (fate === "sent" && faultsThat(row, "repeats").length > 0)
      add("bar extra", bar(last + width + 1, DELIVERED + inset, height));
  }
  return [...paths].map(([className, shapes]) => svg("path", { class: className, d: [...shapes].join("") }));
}
