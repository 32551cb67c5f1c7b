// Generated from sse_chaos/server/shapes.py by `npm run types`. Do not edit.

export interface AuditProblem {
  code:
    | "never_matched"
    | "never_applied"
    | "no_effect"
    | "no_fault"
    | "host_refused"
    | "disconnected"
    | "out_of_memory";
  rule: string | null;
  /** Names the rule and the likely cause. It is safe to print. */
  message: string;
}
export interface AuditQuery {
  /** Leaves out the rules of earlier profiles. */
  current?: boolean;
}
export interface AuditReport {
  ok: boolean;
  problems: AuditProblem[];
  /** The whole text for a failed test to show. It is empty if `ok`. */
  message: string;
}
export interface ConductFinding {
  code:
    | "early_retry"
    | "retry_storm"
    | "wrong_resume"
    | "restart_after_done"
    | "retried_refusal"
    | "repeated_post"
    | "left_open";
  /** False for advice. */
  required: boolean;
  /** The ids of the requests that show it. */
  requests: string[];
  message: string;
}
export interface ConductReport {
  /** False if a finding is `required`. */
  ok: boolean;
  findings: ConductFinding[];
  /** The whole text for a failed test to show. It is empty if `ok`. */
  message: string;
}
/** Which parts were too long to keep whole. */
export interface CutParts {
  body: boolean;
  upstream: boolean;
  delivered: boolean;
  timeline: boolean;
}
export interface Failure {
  error: FailureReason;
}
export interface FailureReason {
  code: string;
  message: string;
  /** For a bad profile or trigger, each of its mistakes. */
  details: Mistake[];
}
export interface Mistake {
  line: number | null;
  key: string;
  message: string;
}
/** A log entry's `detail`, less what the request and the item say. */
export interface FaultDetail {
  chunkIndex?: number;
  eventType?: string | null;
  data?: string;
  triggered?: boolean;
  reason?: string;
  when?: string;
  ms?: number;
  [k: string]: unknown;
}
export interface FrozenQuery {
  /** Only the request with this id. */
  request?: string | null;
  /** Masks the secrets in the rules and fixtures. */
  redact?: boolean;
}
export interface Health {
  status: string;
  version: string;
  /** The SHA-256 of the public key of `/ca.pem`, in base64. */
  caSpkiHash: string;
  /** True with `--intercept` or `--tunnel`. */
  forward: boolean;
  /** The proxy's own port, if `--control-port` has moved this API off it. */
  trafficPort: number | null;
  /** True if the demo chat is at `/chat`. */
  demo: boolean;
}
/** The further keys are what the fault settled on, such as `delayMs`. */
export interface LogDetail {
  url: string;
  /** The `id` of the request. */
  connectionId: string;
  /** The client's: `HTTP/1.1` or `HTTP/2`. */
  protocol?: string;
  attempt?: number;
  /** The event's place among all that the upstream sent, from 0. */
  chunkIndex?: number;
  /** Its place among those that the rule matched, from 1. */
  nth?: number;
  eventType?: string | null;
  eventId?: string | null;
  /** The first 200 characters. */
  data?: string;
  triggered?: boolean;
  /** Why the fault was not applied. */
  reason?: string;
  [k: string]: unknown;
}
export interface LogEntry {
  seq: number;
  /** `sse:drop`, `sse:delay`, `http:respond` and so on. */
  type: string;
  /** False if the fault was chosen but could not take effect. */
  applied: boolean;
  timestamp: number;
  rule: string | null;
  detail: LogDetail;
}
export interface LogPage {
  entries: LogEntry[];
  /** Pass it as `after` to get no entry twice. */
  next: number;
  /** How many entries the limits have pushed out. */
  lost: number;
  /** If `count` was given and not reached: the text for a failed test to show. */
  shortfall?: string;
}
export interface LogQuery {
  /** Only entries of this type, such as `sse:drop`. */
  type?: string | null;
  /** Only this rule's entries. */
  rule?: string | null;
  /** Only entries that took effect, or only those that did not. */
  applied?: boolean | null;
  /** A former answer's `next`, to get nothing twice. */
  after?: number;
  /** How many entries to wait for. */
  count?: number;
  /** How long to wait for `count` entries. */
  waitMs?: number;
}
/** As much of one record as one write to the client held. */
export interface Piece {
  /** From the request's start. */
  ms: number;
  /** Which write held it, from 0. */
  chunk: number;
  /** In the delivered bytes. */
  offset: number;
  length: number;
}
export interface ProfileQuery {
  /** Masks the secrets in the rules. */
  redact?: boolean;
}
export interface ProfileReport {
  scope: string;
  seed: number;
  sameEveryAttempt?: boolean;
  settleMs?: number;
  rules: RuleStatus[];
}
/** A rule's keys as they were written, with its counts. */
export interface RuleStatus {
  name: string;
  fault: string;
  matched: number;
  fired: number;
  [k: string]: unknown;
}
export interface PutProfileQuery {
  /** Masks the secrets in the rules. */
  redact?: boolean;
  /** The seed, if the profile has none. */
  defaultSeed?: number | null;
  /** From now on, the audit outlives resets. */
  holdAudit?: boolean;
  /** The fixtures, framings and claim stay, unless the profile names them. */
  keepFixtures?: boolean;
  /** From now on, the scope's streams get `Cache-Control: no-transform`. */
  noTransform?: boolean;
}
export interface ReadyProfile {
  name: string;
  description: string;
  text: string;
}
export interface ReadyProfiles {
  profiles: ReadyProfile[];
}
export interface ReleaseQuery {
  /** Only the request with this id. */
  request?: string | null;
  /** Only this rule's stalls and hangs. */
  rule?: string | null;
  /** Lets so many events through, then stalls again. */
  events?: number | null;
  /** How long to wait for a stall or a hang. */
  waitMs?: number;
}
export interface RequestDetail extends RequestSummary {
  headers: Record<string, string>;
  body: string;
  framing: ("sse" | "ndjson" | "json-array" | "aws-eventstream" | "websocket" | "socket.io") | null;
  /** How the proxy ended the answer. */
  ending: ("clean" | "abort" | "reset" | "disconnect" | "goaway") | null;
  durationMs: number | null;
  /** The duration so far, or in all. */
  elapsedMs: number;
  cut: CutParts;
  timeline: TimelineItem[];
  faults: TimelineFault[];
}
/** One record: when it came, and how it went out. */
export interface TimelineItem {
  /** `unkept` stands for all the records past the upstream's kept bytes. */
  role: "event" | "comment" | "filler" | "oversize" | "unparsed" | "injected" | "unkept";
  /** `not sent` means that the stream ended first; `not kept`, that the proxy does not know. */
  fate: "sent" | "dropped" | "replaced" | "waiting" | "not sent" | "not kept";
  pieces: Piece[];
  eventType?: string | null;
  eventId?: string | null;
  /** The first 200 characters. */
  data?: string;
  chunkIndex?: number | null;
  /** In the upstream's bytes. */
  offset?: number;
  length?: number;
  /** From the request's start. */
  arrivedMs?: number;
  /** The one that sent an injected record. */
  rule?: string;
  /** That rule's fault, if its log entry is still kept. */
  madeBy?: string;
  /** How many of its bytes a fault kept from being sent. */
  cutOff?: number;
}
/** A log entry, placed on its request's timeline. */
export interface TimelineFault {
  seq: number;
  fault: string;
  rule: string | null;
  applied: boolean;
  /** What it did to its record or to the stream, if a timeline can show that. */
  effect: ("removes" | "shortens" | "repeats" | "holds" | "silences") | null;
  /** A fault of a record shows when that is sent; the others, when they are logged. */
  actsOn: "record" | "stream" | "request";
  /** From the request's start. */
  ms: number;
  /** The place of its record in `timeline`, if it has one there. */
  item: number | null;
  detail: FaultDetail;
}
export interface RequestSummary {
  id: string;
  method: string;
  url: string;
  /** The client's: `HTTP/1.1` or `HTTP/2`. */
  protocol: string;
  status: number | null;
  /** Why the proxy answered with a 502 or a 403 of its own. */
  error: string | null;
  /** If a HAR answered with an entry whose request is not equal to this one, what differs. */
  inexact?: string;
  stream: boolean;
  /** Only for a WebSocket. What its client sends has the socket's id and `.up`. */
  direction?: "down" | "up";
  lastEventId: string | null;
  open: boolean;
  endedBy: ("upstream" | "client" | "fault" | "error") | null;
  eventsIn: number;
  eventsOut: number;
  eventTypes: string[];
  /** How often each fault took effect, such as `{"drop": 2}`. */
  applied: Record<string, number>;
  stalled: boolean;
  startedAt: number;
}
export interface Requests {
  requests: RequestSummary[];
  /** How many requests the limits have pushed out. */
  lost: number;
}
export interface RequestsQuery {
  /** Only requests with this method. */
  method?: string | null;
  /** Only URLs that match as they are listed, with their secrets masked. */
  urlPattern?: string | null;
  /** Only open requests, or only ended ones. */
  open?: boolean | null;
  /** Also lists what each WebSocket's client sends. */
  bothWays?: boolean;
}
export interface Reset {
  scope: string;
}
export interface ResetQuery {
  /** The scope starts over but stays, and its open streams go on. */
  keepOpen?: boolean;
  /** As `keepOpen`, and the profile stays too. */
  keepProfile?: boolean;
  /** Forgets the audit even if it was held. */
  dropAudit?: boolean;
}
export interface ScopeList {
  scopes: ScopeSummary[];
}
export interface ScopeSummary {
  scope: string;
  seed: number;
  rules: number;
  requests: number;
  open: number;
  /** Whether a stream has been open under the profile in force. */
  streamed: boolean;
}
export interface ScopeOrigin {
  /** Every request to it belongs to the scope. */
  origin: string;
}
export interface StepQuery {
  /** Only the request with this id. */
  request?: string | null;
  /** Only the streams that this rule has stalled. */
  rule?: string | null;
  /** How many events to let through. */
  events?: number;
  /** How long to wait for a stall and the events. */
  waitMs?: number;
}
export interface Streams {
  /** How many streams or hangs were acted on. */
  streams: number;
}
export interface TriggerQuery {
  /** Only the request with this id. */
  request?: string | null;
  /** How long to wait for a stream. */
  waitMs?: number;
}
