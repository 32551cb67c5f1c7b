// How numbers, rows and endings are put into words.

/** @import { Detail, Row, RequestSummary } from "./types" */

const NUMBER = new Intl.NumberFormat("en");

/** @param {number} value */
export const number = (value) => NUMBER.format(value);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * A reviver for `JSON.parse`. A number that JavaScript would spell otherwise, such as a 64-bit id or
 * `1.0`, becomes a value that `JSON.stringify` writes as it came.
 * @type {(key: string, value: unknown, context?: { source: string }) => unknown}
 */
export const keepSpelling = (_, value, context) =>
  typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  return `${(ms / 1000).toFixed(ms < 100_000 ? 2 : 0)} s`;
}

const ENDINGS = { clean: "clean end", abort: "aborted", reset: "reset", disconnect: "disconnected", goaway: "went away" };
const ENDERS = { upstream: "ended", client: "client left", fault: "ended by a fault", error: "failed" };

/** @param {RequestSummary & Partial<Detail>} request */
export function state(request) {
  if (request.endedBy === null) return request.stalled ? "stalled" : request.status === null ? "waiting" : "open";
  if (!request.ending) return ENDERS[request.endedBy];
  return `${ENDINGS[request.ending]}, by ${request.endedBy === "fault" ? "a fault" : "the upstream"}`;
}

/** @param {Row} row */
export function typeOf({ item, faults }) {
  if (item?.role === "unkept") return "later records";
  if (item) return item.eventType ?? (item.role === "injected" ? "no event" : item.role);
  const { detail, actsOn } = faults[0];
  if ("eventType" in detail) return detail.eventType ?? "comment";
  return actsOn === "request" ? "request" : detail.triggered ? "trigger" : "stream";
}

/** @param {Row} row */
export function indexOf({ item, faults }) {
  if (item) return item.chunkIndex ?? null;
  return faults[0].detail.eventType ? (faults[0].detail.chunkIndex ?? null) : null;
}

/**
 * `key: value` for each but the `hidden` keys.
 * @param {Record<string, unknown>} values
 * @param {string[]} hidden
 */
export function options(values, hidden) {
  return Object.entries(values)
    .filter(([key]) => !hidden.includes(key))
    .map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`.slice(0, 300))
    .join(", ");
}

/** @param {import("./types").Fault} fault */
export const faultOptions = ({ detail }) =>
  options(detail, ["attempt", "nth", "triggered", "method", "chunkIndex", "eventType", "eventId", "data"]);

/**
 * What stands before a request's URL.
 * @param {{ method: string, direction?: string }} request
 */
export const sort = ({ method, direction }) => (direction ? `WebSocket ${direction}` : method);
