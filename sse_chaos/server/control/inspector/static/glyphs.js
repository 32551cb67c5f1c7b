// Each fault has a shape of its own. The colour only tells its family.

import { span, svg } from "./dom.js";

/** @type {Record<string, [family: string, path: string]>} on a square of 12 */
const GLYPHS = {
  drop: ["loss", "M2 2l8 8M10 2l-8 8"],
  truncate: ["loss", "M1 2.5h8L5 9.5H1z"],
  close: ["loss", "M1 6h6M5 3.5L7.5 6 5 8.5M10.5 1v10"],
  error: ["loss", "M6 1l5.2 9.7H.8zM6 5v2.2"],
  delay: ["time", "M6 1a5 5 0 100 10A5 5 0 006 1zM6 3.5V6l2 1.3"],
  stall: ["time", "M3.7 2v8M8.3 2v8"],
  reorder: ["time", "M1.5 3.5h9L8.3 1.3M10.5 8.5h-9l2.2 2.2"],
  coalesce: ["time", "M1.5 1.5L6 7l4.5-5.5M6 1.5V11"],
  split: ["shape", "M4 2.5H1v7h3M8 2.5h3v7H8M6 .7v2M6 5v2M6 9.3v2"],
  corrupt: ["shape", "M.8 7.5l2.4-5 2.6 7.5 2.7-7 2.7 4.5"],
  reframe: ["shape", "M10.5 1.5v5.5h-9M4.5 4l-3 3 3 3"],
  duplicate: ["extra", "M1 4h7v7H1zM4 4V1h7v7H8"],
  inject: ["extra", "M6 1.5v9M1.5 6h9"],
  replay: ["extra", "M1.5 1.5v3h3M1.8 4.3A4.5 4.5 0 111.7 7.5"],
  respond: ["request", "M1 1.5h10v6.5H5.5L3 10.7V8H1z"],
  hang: ["request", "M2.5 1h7l-7 10h7z"],
  refuse: ["request", "M6 1a5 5 0 100 10A5 5 0 006 1zM2.5 9.5l7-7"],
  cut: ["loss", "M1 6h4M8 1.5l-2 9M11 1.5l-2 9"],
  disconnect: ["loss", "M1 6h2.5M3.5 3v6M11 6H8.5M8.5 3v6M7 1L5 11"],
  compress: ["shape", "M1 6h10M6 .7V4M4 2.3L6 4l2-1.7M6 11.3V8M4 9.7L6 8l2 1.7"],
  headers: ["request", "M1 2h1.5M5 2h6M1 6h1.5M5 6h6M1 10h1.5M5 10h3"],
};
const OTHER = ["request", "M6 1l5 5-5 5-5-5z"];

/** @param {string} fault */
export const familyOf = (fault) => (GLYPHS[fault] ?? OTHER)[0];

/** @param {string} fault */
export const pathOf = (fault) => (GLYPHS[fault] ?? OTHER)[1];

/** @param {string} fault */
export const glyph = (fault) =>
  svg(
    "svg",
    { class: `glyph ${familyOf(fault)}`, viewBox: "0 0 12 12", "aria-hidden": true },
    svg("path", { d: pathOf(fault) }),
  );

/**
 * A fault's shape and name. One that was not applied is struck through.
 * @param {string} fault
 * @param {{ applied?: boolean, suffix?: string }} options
 */
export function chip(fault, { applied = true, suffix = "" } = {}) {
  const spoken = !applied && span("unseen", " (not applied)");
  return span(`chip ${applied ? familyOf(fault) : "unapplied"}`, glyph(fault), fault + suffix, spoken);
}
