import type { Profile, Rule } from "./profile";

export type * from "./profile";

/** A profile as an object, as YAML or JSON text, or the name of a ready profile. */
export type ProfileSource = Profile | string;

export interface ClientOptions {
  /** The proxy. Default: `SSE_CHAOS_URL`, then `http://127.0.0.1:8080`. */
  url?: string;
  /**
   * For a proxy that runs with `--control-port`. Default, unless `url` is given:
   * `SSE_CHAOS_CONTROL_URL`.
   */
  controlUrl?: string;
  /** The proxy's `--token`. Default: `SSE_CHAOS_TOKEN`. */
  token?: string;
  /** Sends the control requests. Default: the global `fetch`. */
  fetch?: ControlFetch;
}

export type ControlFetch = (
  url: string,
  init: { method: string; headers: Record<string, string>; body?: string; signal: AbortSignal },
) => Promise<Response>;

export interface LogEntry {
  seq: number;
  /** `sse:drop`, `sse:delay`, `http:respond` and so on. */
  type: string;
  /** False when the fault was chosen but could not take effect. */
  applied: boolean;
  timestamp: number;
  rule: string | null;
  detail: {
    url: string;
    /** The `id` of the request. */
    connectionId: string;
    attempt?: number;
    chunkIndex?: number;
    nth?: number;
    eventType?: string;
    eventId?: string | null;
    data?: string;
    /** Why the fault was not applied. */
    reason?: string;
    /** The fault's resolved options, such as `delayMs`. */
    [option: string]: unknown;
  };
}

export interface LogFilter {
  type?: string;
  rule?: string;
  applied?: boolean;
  /** The `next` of an earlier `readLog`: only the entries since. */
  after?: number;
}

export interface LogPage {
  entries: LogEntry[];
  next: number;
  /** How many entries the scope's limit has pushed out. */
  lost: number;
}

export interface Wait {
  /** How long the proxy waits for its condition. Default: 5,000. */
  waitMs?: number;
}

export interface WaitFilter extends Omit<LogFilter, "applied">, Wait {
  /** Default: true. False waits for entries that took no effect, and null for either sort. */
  applied?: boolean | null;
  /** Default: 1. */
  count?: number;
}

export interface LiveOptions extends Wait {
  /** Acts on one request alone: its `id`, or a log entry's `detail.connectionId`. */
  request?: string;
}

export interface RequestSummary {
  id: string;
  method: string;
  url: string;
  status: number | null;
  stream: boolean;
  lastEventId: string | null;
  open: boolean;
  stalled: boolean;
  endedBy: "upstream" | "client" | "fault" | "error" | null;
  eventsIn: number;
  eventsOut: number;
  eventTypes: string[];
  startedAt: number;
}

export interface RequestDetails extends RequestSummary {
  headers: Record<string, string>;
  body: string;
  framing: string | null;
  ending: string | null;
  durationMs: number | null;
  /** The duration so far, or in all. */
  elapsedMs: number;
  /** Which parts were too long to keep whole. */
  cut: { body: boolean; upstream: boolean; delivered: boolean; timeline: boolean };
  timeline: { role: string; [key: string]: unknown }[];
  faults: Record<string, unknown>[];
}

export interface RequestFilter {
  method?: string;
  urlPattern?: string;
  open?: boolean;
}

export interface ProfileStatus {
  scope: string;
  seed: number;
  rules: { name: string; fault: string; matched: number; fired: number; [key: string]: unknown }[];
}

/** The rules that `trigger` can carry out at once. */
export type TriggerRule = Extract<Rule, { fault: "close" | "error" | "stall" | "inject" }>;

/** One test's profile, counters, log and requests. */
export interface ChaosScope {
  readonly id: string;
  /** A base URL whose requests belong to this scope, for an SDK. */
  readonly url: string;
  /** Sets the profile and makes the scope. The log stays, and the counters restart. */
  inject(profile: ProfileSource): Promise<ProfileStatus>;
  /**
   * Takes the profile away, with its fixtures and claim. Open streams go on. The log and the seed
   * stay, and until the next `inject`, `frozen` gives what it gave before the removal.
   */
  remove(): Promise<void>;
  /** The seed, and each rule with how often it matched and fired. */
  profile(): Promise<ProfileStatus>;
  seed(): Promise<number>;
  log(filter?: LogFilter): Promise<LogEntry[]>;
  /** The log with its cursor. It waits only when given `waitMs`. */
  readLog(filter?: LogFilter & { count?: number; waitMs?: number }): Promise<LogPage>;
  /** Waits for applied entries and returns them, or throws. Text stands for `{ type }`. */
  waitFor(filter?: string | WaitFilter): Promise<LogEntry[]>;
  requests(filter?: RequestFilter): Promise<RequestSummary[]>;
  /** One request's headers, body and timeline. */
  request(id: string): Promise<RequestDetails>;
  /** A stream's bytes as the upstream sent them. */
  upstream(id: string): Promise<Uint8Array>;
  /** A stream's bytes as the client was sent them. */
  delivered(id: string): Promise<Uint8Array>;
  /** Carries a rule out now on the open streams that it matches. Waits for one, or throws. */
  trigger(rule: TriggerRule, options?: LiveOptions): Promise<{ streams: number }>;
  /**
   * Ends stalls and hangs; with `events`, lets that many through and stalls again. Waits for one,
   * or throws.
   */
  release(options?: LiveOptions & { rule?: string; events?: number }): Promise<{ streams: number }>;
  /** A YAML profile that repeats the applied faults with no chance in it. */
  frozen(): Promise<string>;
  /** The scope's timeline as one self-contained HTML page. */
  report(): Promise<string>;
  /** Throws, with what the proxy did see, if rules were injected and none matched anything. */
  assertMatched(): Promise<void>;
  /** Deletes the scope, aborting any open stream. `default` is made anew, as at start-up. */
  reset(): Promise<void>;
}

export interface ChaosClient {
  readonly url: string;
  readonly controlUrl: string;
  health(): Promise<{ status: string; version: string }>;
  openapi(): Promise<Record<string, unknown>>;
  scopes(): Promise<
    { scope: string; seed: number; rules: number; requests: number; open: number }[]
  >;
  /** The ready profiles. */
  profiles(): Promise<{ name: string; description: string; text: string }[]>;
  /** The scope of that id, `default` without one. Its first `inject` makes it. */
  scope(id?: string): ChaosScope;
  /** A scope whose id no other test has. Its first `inject` makes it. */
  newScope(label?: string): ChaosScope;
}

export declare function createClient(options?: ClientOptions): ChaosClient;

export declare class ChaosError extends Error {
  constructor(
    code: string,
    message: string,
    extra?: { status?: number; details?: unknown[]; cause?: unknown },
  );
  /**
   * The control API's code, or `unreachable`, `not_sse_chaos`, `bad_argument`, `timeout`,
   * `unmatched`.
   */
  readonly code: string;
  /** The control API's HTTP status, if it answered. */
  readonly status: number | undefined;
  /** For a bad profile, each `{ line, key, message }`. */
  readonly details: unknown[];
}
