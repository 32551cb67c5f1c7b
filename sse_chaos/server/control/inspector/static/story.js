// Puts a request's records and faults into one list of rows.

/** @import { Detail, Fault, Item, Row, Story } from "./types" */

/**
 * @param {Detail} detail
 * @param {Item} item
 * @param {Fault[]} faults
 * @returns {Row["fate"]}
 */
function fateOf(detail, item, faults) {
  const applied = faults.filter((fault) => fault.applied);
  if (applied.some(({ fault }) => fault === "drop")) return "dropped";
  if (applied.some((fault) => fault.detail.when === "instead")) return "replaced";
  if (item.pieces.length > 0) return "sent";
  if (detail.cut.delivered || detail.cut.timeline) return "not kept";
  return detail.open ? "waiting" : "not sent";
}

/**
 * @template K, V
 * @param {Map<K, V[]>} lists
 * @param {K} key
 * @param {V} value
 */
export function addTo(lists, key, value) {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

/**
 * @param {Detail} detail
 * @returns {Story}
 */
export function tell(detail) {
  /** @type {Map<number | null, Fault[]>} */
  const byItem = new Map();
  for (const fault of detail.faults) addTo(byItem, fault.item, fault);
  const faultOfRule = new Map(detail.faults.map(({ rule, fault }) => [rule, fault]));
  const loose = (byItem.get(null) ?? []).reverse();
  /** @type {Story} */
  const story = { detail, rows: [], chunks: new Map() };
  const { rows, chunks } = story;

  /** Adds the faults that have no record, for as long as they are `due`. */
  const addLoose = (/** @type {(fault: Fault) => boolean} */ due) => {
    for (let fault = loose.at(-1); fault && due(fault); loose.pop(), fault = loose.at(-1)) {
      rows.push({ key: `f${fault.seq}`, place: rows.length, item: null, faults: [fault], madeBy: null, fate: null });
    }
  };

  let events = 0;
  detail.timeline.forEach((item, place) => {
    // A trigger names the event before it, and comes ahead of what it sends.
    addLoose(
      (fault) =>
        (fault.detail.chunkIndex ?? -1) < events &&
        (item.role === "event" || fault.rule === item.rule || fault.ms <= (item.pieces[0]?.ms ?? Infinity)),
    );
    if (item.role === "event") events += 1;
    for (const { chunk } of item.pieces) chunks.set(chunk, (chunks.get(chunk) ?? 0) + 1);
    const faults = byItem.get(place) ?? [];
    rows.push({
      key: item.offset === undefined ? `d${item.pieces[0].offset}` : `u${item.offset}`,
      place: rows.length,
      item,
      faults,
      madeBy: item.rule === undefined ? null : (faultOfRule.get(item.rule) ?? "inject"),
      fate: fateOf(detail, item, faults),
    });
  });
  addLoose(() => true);
  return story;
}

/** @param {Row} row */
export const isLost = ({ fate }) => fate === "dropped" || fate === "replaced";

/** @type {(row: Row, name: string) => Fault | undefined} */
export const appliedFault = (row, name) => row.faults.find(({ fault, applied }) => applied && fault === name);
