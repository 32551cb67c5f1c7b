// What the control API answers, as far as the page reads it.

export interface Summary {
  id: string;
  method: string;
  url: string;
  status: number | null;
  stream: boolean;
  lastEventId: string | null;
  open: boolean;
  endedBy: "upstream" | "client" | "fault" | "error" | null;
  eventsIn: number;
  eventsOut: number;
  stalled: boolean;
  startedAt: number;
}

export interface Piece {
  ms: number;
  chunk: number;
  offset: number;
  length: number;
}

export interface Item {
  role: "event" | "comment" | "filler" | "oversize" | "unparsed" | "injected" | "unkept";
  pieces: Piece[];
  eventType?: string | null;
  eventId?: string | null;
  data?: string;
  chunkIndex?: number | null;
  offset?: number;
  length?: number;
  arrivedMs?: number;
  rule?: string;
}

export interface Fault {
  seq: number;
  fault: string;
  rule: string | null;
  applied: boolean;
  ms: number;
  item: number | null;
  detail: {
    chunkIndex?: number;
    eventType?: string | null;
    data?: string;
    triggered?: boolean;
    reason?: string;
    when?: string;
    ms?: number;
    keep?: number;
    bytes?: number;
    [key: string]: unknown;
  };
}

export interface Detail extends Summary {
  headers: Record<string, string>;
  body: string;
  framing: string | null;
  ending: "clean" | "abort" | "reset" | null;
  elapsedMs: number;
  cut: { body: boolean; upstream: boolean; delivered: boolean; timeline: boolean };
  timeline: Item[];
  faults: Fault[];
}

export interface Rule {
  name: string;
  fault: string;
  matched: number;
  fired: number;
  [option: string]: unknown;
}

export interface Problem {
  line: number | null;
  key: string | null;
  message: string;
}

export type Side = "upstream" | "delivered";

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
  fate: "sent" | "dropped" | "replaced" | "waiting" | "not sent" | "not kept" | null;
}

export interface Story {
  detail: Detail;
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

/** By fault, how often it was applied. */
export type Tally = Record<string, number>;

export type ReadBytes = (detail: Detail, side: Side, length: number) => Promise<Uint8Array>;
