// Puts a request's records and faults into one list of rows.

/** @import { Detail, Fault, ReadBytes, Row, Story } from "./types" */

/**
 * Whether it is a request's fault that ended the answer. The log ties it to no event.
 * @param {Fault} fault
 */
const endsTheAnswer = ({ actsOn, detail }) => actsOn === "request" && "end" in detail;

/**
 * @param {Detail} detail
 * @param {ReadBytes} read
 * @returns {Story}
 */
export function tell(detail, read) {
  const byItem = Map.groupBy(detail.faults, ({ item }) => item);
  const loose = (byItem.get(null) ?? []).reverse();
  /** @type {Story} */
  const story = { name: `${detail.id} ${detail.startedAt}`, detail, read, rows: [], chunks: new Map() };
  const { rows, chunks } = story;

  /** Adds the faults that have no record, for as long as they are `due`. */
  const addLoose = (/** @type {(fault: Fault) => boolean} */ due) => {
    for (let fault = loose.at(-1); fault && due(fault); loose.pop(), fault = loose.at(-1)) {
      rows.push({ key: `f${fault.seq}`, place: rows.length, item: null, faults: [fault], madeBy: null, fate: null });
    }
  };

  const lastSent = detail.timeline.findLastIndex(({ pieces }) => pieces.length > 0);
  let events = 0;
  detail.timeline.forEach((item, place) => {
    // A trigger names the event before it, and comes ahead of what it sends.
    addLoose(
      (fault) =>
        (fault.detail.chunkIndex ?? -1) < events &&
        (place > lastSent || !endsTheAnswer(fault)) &&
        (item.role === "event" || fault.rule === item.rule || fault.ms <= (item.pieces[0]?.ms ?? Infinity)),
    );
    if (item.role === "event") events += 1;
    for (const { chunk } of item.pieces) chunks.set(chunk, (chunks.get(chunk) ?? 0) + 1);
    const faults = byItem.get(place) ?? [];
    rows.push({
      key: item.offset === undefined ? `d${item.pieces[0]?.offset ?? `-${place}`}` : `u${item.offset}`,
      place: rows.length,
      item,
      faults,
      madeBy: item.rule === undefined ? null : (item.madeBy ?? "added"),
      fate: item.fate,
    });
  });
  addLoose(() => true);
  return story;
}

/** @param {Row} row */
export const isLost = ({ fate }) => fate === "dropped" || fate === "replaced";

/** @param {Row} row */
export const hasFault = ({ faults, madeBy }) => madeBy !== null || faults.some(({ applied }) => applied);

/**
 * The event that a step would let through. One that a fault holds back has already had its turn.
 * @param {Story} story
 */
export function nextToStep({ detail, rows }) {
  if (!detail.stalled) return null;
  const waits = (/** @type {Row} */ row) => row.item?.role === "event" && row.fate === "waiting";
  return rows.find((row) => waits(row) && !faultOnRecord(row)) ?? null;
}

/**
 * The first fault that acted on the record itself. It is logged when the record's turn comes.
 * @param {Row} row
 */
export const faultOnRecord = ({ faults }) => faults.find(({ applied, actsOn }) => applied && actsOn === "record");

/** @type {(row: Pick<Row, "faults">, effect: Fault["effect"]) => Fault[]} */
export const faultsThat = ({ faults }, effect) => faults.filter((fault) => fault.applied && fault.effect === effect);
