// The control API's shapes, under the names that the page has for them.

import type {
  RequestDetail as Detail,
  TimelineFault as Fault,
  TimelineItem as Item,
} from "../../../../../clients/js/types/api";

export type * from "../../../../../clients/js/types/api";
export type { Detail, Fault, Item };

export type Side = "upstream" | "delivered";
/** Gives one side of a stream, as far as `length` at least. */
export type ReadBytes = (side: Side, length: number) => Promise<Uint8Array>;

// What the page makes of it.

/** A record, or a fault that has none. */
export interface Row {
  /** Stays the same as the stream grows. */
  key: string;
  place: number;
  item: Item | null;
  /** Those that were chosen for it, applied or not. */
  faults: Fault[];
  /** For an injected record, the fault that sent it. */
  madeBy: string | null;
  fate: Item["fate"] | null;
}

export interface Story {
  /** Tells it from other requests, even from one with its id in a scope that was reset. */
  name: string;
  detail: Detail;
  read: ReadBytes;
  rows: Row[];
  /** How many records each HTTP chunk holds a piece of. */
  chunks: Map<number, number>;
}

/** Where things lie along the lanes, in milliseconds or in rows. */
export interface Axis {
  name: "time" | "order";
  end: number;
  came(row: Row): number;
  sent(row: Row, piece: number): number;
  /** Where a record that was dropped or replaced would have been sent. */
  lost(row: Row): number;
  struck(row: Row, fault: Fault): number;
  silences: { from: number; to: number }[];
}

/** The part of an axis that is on show, and where on the screen. */
export interface Frame {
  axis: Axis;
  from: number;
  to: number;
  left: number;
  right: number;
  x(position: number): number;
}

declare global {
  interface JSON {
    /** A value that `stringify` writes as this very text. */
    rawJSON(text: string): unknown;
  }
}
