// The two ways to lay a story out: by the clock, and with the same room for each row.

import { faultOnRecord, faultsThat, isLost } from "./story.js";

/** @import { Axis, Fault, Row, Story } from "./types" */

const LOG_GRAIN_MS = 3; // the log's times are no finer than this
const LEAST_STEP_MS = 20; // a shorter wait may be the proxy's own work

/** Whether so many records share a moment that the clock cannot tell them apart. */
export function isPiledUp(/** @type {Story} */ { detail }) {
  const grain = Math.max(detail.elapsedMs / 1000, 2);
  const moments = new Set(
    detail.timeline.map((item) => Math.floor((item.pieces[0]?.ms ?? item.arrivedMs ?? 0) / grain)),
  );
  const crowded = detail.elapsedMs < 20 || moments.size < Math.min(detail.timeline.length / 3, 100);
  return !detail.open && detail.timeline.length > 2 && crowded;
}

/**
 * The log has a silence's start, and its length if it was timed. Otherwise it lasted until the
 * stream next moved.
 * @param {Story} story
 * @param {Row} row
 * @param {Fault} fault
 */
function silenceEnd({ detail, rows }, row, fault) {
  const latest = Math.min(detail.elapsedMs, fault.ms + (fault.detail.ms ?? Infinity));
  for (let place = row.place + (fault.detail.when === "after" ? 1 : 0); place < rows.length; place++) {
    const { item, faults } = rows[place];
    const logged = faults.find((other) => other.seq > fault.seq && !other.detail.triggered)?.ms;
    const sent = item?.role === "event" ? item.pieces[0]?.ms : undefined;
    const moved = logged ?? (fault.actsOn === "request" ? item?.arrivedMs : sent);
    if (moved !== undefined) return Math.min(moved, latest);
  }
  return latest;
}

/**
 * The silences between steps. After a step the stall goes on with no new entry in the log, so they
 * are found from the times: behind a stall with no set length, an event had come and did not move.
 * @param {Story} story
 */
function stepSilences(story) {
  const { detail, rows } = story;
  /** @type {{ row: Row, from: number, to: number }[]} */
  const silences = [];
  let [stalled, lastMove] = [false, 0];
  for (const row of rows) {
    const { item, fate } = row;
    if (item?.role === "event") {
      const turn = faultOnRecord(row)?.ms ?? item.pieces[0]?.ms;
      const to = turn ?? detail.elapsedMs;
      const waited = to - Math.max(lastMove, item.arrivedMs ?? 0) > LEAST_STEP_MS;
      if (stalled && fate !== "not kept" && waited) silences.push({ row, from: lastMove, to });
      if (turn === undefined) break;
      const isHeld = faultsThat(row, "holds").length > 0;
      lastMove = Math.max(lastMove, isHeld ? turn : (item.pieces.at(-1)?.ms ?? turn));
    }
    for (const fault of faultsThat(row, "silences")) {
      stalled ||= fault.actsOn !== "request" && !fault.detail.ms;
      lastMove = Math.max(lastMove, silenceEnd(story, row, fault));
    }
  }
  return silences;
}

/**
 * @param {Story} story
 * @returns {Axis}
 */
export function timeAxis(story) {
  const { detail, rows } = story;
  const silences = rows.flatMap((row) =>
    faultsThat(row, "silences").map((fault) => ({ from: fault.ms, to: silenceEnd(story, row, fault) })),
  );
  /** @param {Row} row */
  function lost(row) {
    const came = row.item?.arrivedMs ?? 0;
    const logged = faultsThat(row, "removes")[0]?.ms ?? came;
    return logged > came + LOG_GRAIN_MS ? Math.min(logged, detail.elapsedMs) : came;
  }
  return {
    name: "time",
    end: Math.max(detail.elapsedMs, 1),
    came: ({ item, faults }) => item?.arrivedMs ?? item?.pieces[0]?.ms ?? faults[0]?.ms ?? detail.elapsedMs,
    sent: (row, piece) => row.item?.pieces[piece].ms ?? 0,
    lost,
    struck(row, fault) {
      if (isLost(row) && fault.effect !== "silences") return lost(row);
      const at = fault.actsOn === "record" ? (row.item?.pieces[0]?.ms ?? fault.ms) : fault.ms;
      return Math.min(at, detail.elapsedMs);
    },
    silences: [...silences, ...stepSilences(story)],
  };
}

/**
 * A row has a column. What is sent late goes at the end of the column of what overtook it.
 * @param {Story} story
 * @returns {Axis}
 */
export function orderAxis(story) {
  const { rows } = story;
  const sent = rows.filter((row) => row.item?.pieces.length);
  sent.sort((a, b) => (a.item?.pieces[0].offset ?? 0) - (b.item?.pieces[0].offset ?? 0));
  /** @type {Map<Row, number>} */
  const columns = new Map();
  let furthest = 0;
  for (const row of sent) {
    furthest = Math.max(furthest, row.place);
    columns.set(row, row.place < furthest ? furthest + 1 : row.place + 0.5);
  }
  return {
    name: "order",
    end: Math.max(rows.length, 1),
    came: (row) => row.place + 0.5,
    sent(row, piece) {
      const count = row.item?.pieces.length ?? 1;
      return (columns.get(row) ?? 0) + ((piece + 0.5) / count - 0.5) * 0.7;
    },
    lost: (row) => row.place + 0.5,
    struck: (row) => columns.get(row) ?? row.place + 0.5,
    silences: [
      ...rows
        .filter((row) => faultsThat(row, "silences").length > 0)
        .map((row) => ({ from: row.place, to: row.place + 1 })),
      ...stepSilences(story).map(({ row }) => ({ from: row.place, to: row.place + 0.5 })),
    ],
  };
}
