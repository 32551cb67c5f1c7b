// Names each fault under the lanes. Neighbours of one kind share a label, and labels never overlap.

import { svg } from "./dom.js";
import { DELIVERED, LANE } from "./draw-records.js";
import { familyOf, pathOf } from "./glyphs.js";
import { number } from "./words.js";

/** @import { Frame, Row } from "./types" */
/** @typedef {{ fault: string, marks: { x: number, row: Row }[] }} Group */

export const LABELS = DELIVERED + LANE + 12;
export const LINE = 19;
const GLYPH = 12;
const NEAT_LINES = 4; // so far down, a label gives way to the stems of others

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = `600 11px ${getComputedStyle(document.documentElement).fontFamily}`; // as in lanes.css

/** @param {Group} group */
const textOf = ({ fault, marks }) => (marks.length > 1 ? `${fault} ×${number(marks.length)}` : fault);

/** @param {Group} group */
const textWidth = (group) => Math.ceil(ruler.measureText(textOf(group)).width) + 5;

/**
 * @param {Row[]} rows
 * @param {Frame} frame
 */
function groupsOf(rows, frame) {
  const inView = rows
    .flatMap((row) => row.faults.map((fault) => ({ fault, row, x: Math.round(frame.x(frame.axis.struck(row, fault))) })))
    .filter(({ fault, x }) => fault.applied && x >= frame.left - 1 && x <= frame.right + 1);
  /** @type {Group[]} */
  const groups = [];
  for (const [fault, marks] of Map.groupBy(inView, (mark) => mark.fault.fault)) {
    const room = ruler.measureText(`${fault} ×00`).width + 2 * GLYPH;
    let reach = -Infinity;
    for (const mark of marks.sort((a, b) => a.x - b.x)) {
      if (mark.x > reach) groups.push({ fault, marks: [] });
      const group = groups[groups.length - 1];
      group.marks.push(mark);
      reach = mark.x + room;
    }
  }
  return groups;
}

/**
 * @param {Row[]} rows
 * @param {Frame} frame
 * @param {number} edge where the picture ends
 */
export function drawLabels(rows, frame, edge) {
  const placed = groupsOf(rows, frame).map((group) => {
    const [first, last] = [group.marks[0].x, group.marks[group.marks.length - 1].x];
    const flipped = last + GLYPH + textWidth(group) > edge;
    const from = first - GLYPH / 2 - (flipped ? textWidth(group) : 0);
    const to = last + GLYPH / 2 + (flipped ? 0 : textWidth(group));
    return { group, first, last, flipped, from, to };
  });
  /** @type {{ from: number, first: number }[]} the leftmost label on each line */
  const taken = [];
  /** @type {SVGElement[]} */
  const stems = [];
  const labels = placed
    .sort((a, b) => b.to - a.to)
    .map(({ group, first, last, flipped, from, to }) => {
      const lowestStem = taken.findLastIndex((other) => other.first < to + 4);
      let line = lowestStem + 1 < NEAT_LINES ? lowestStem + 1 : 0;
      while (taken[line] && taken[line].from < to + 8) line += 1;
      taken[line] = { from, first };
      const [y, family] = [LABELS + line * LINE, familyOf(group.fault)];
      let drawn = -Infinity;
      const apart = group.marks.filter(({ x }) => x >= drawn + GLYPH + 2 && (drawn = x));
      if (apart.length === group.marks.length || last - first < GLYPH * 3) {
        stems.push(
          svg("path", { class: `stem ${family}`, d: apart.map(({ x }) => `M${x} ${DELIVERED + LANE}V${y}`).join("") }),
        );
      }
      return svg(
        "g",
        { class: `label ${family}`, "data-fault": group.fault, "data-row": group.marks[0].row.place },
        svg("rect", { x: from - 3, y: y - 2, width: to - from + 6, height: GLYPH + 4, rx: 4 }),
        ...apart.map(({ x, row }) =>
          svg("path", { d: pathOf(group.fault), transform: `translate(${x - GLYPH / 2} ${y})`, "data-row": row.place }),
        ),
        svg("text", { x: (flipped ? from : last + GLYPH / 2) + (flipped ? 0 : 4), y: y + 10 }, textOf(group)),
      );
    });
  return { shapes: [...stems, ...labels], lines: taken.length };
}
