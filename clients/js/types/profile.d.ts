// Generated from configs/profile.schema.json by `npm run types`. Do not edit.

/** One item of `rules`. */
export type Rule =
  | (CloseRule & {fault: "close"})
  | (CoalesceRule & {fault: "coalesce"})
  | (CompressRule & {fault: "compress"})
  | (CorruptRule & {fault: "corrupt"})
  | (CutRule & {fault: "cut"})
  | (DelayRule & {fault: "delay"})
  | (DropRule & {fault: "drop"})
  | (DuplicateRule & {fault: "duplicate"})
  | (ErrorRule & {fault: "error"})
  | (HangRule & {fault: "hang"})
  | (HeadersRule & {fault: "headers"})
  | (InjectRule & {fault: "inject"})
  | (ReframeRule & {fault: "reframe"})
  | (RefuseRule & {fault: "refuse"})
  | (ReorderRule & {fault: "reorder"})
  | (ReplayRule & {fault: "replay"})
  | (RespondRule & {fault: "respond"})
  | (SplitRule & {fault: "split"})
  | (StallRule & {fault: "stall"})
  | (TruncateRule & {fault: "truncate"});
export type Kind =
  | "text_delta"
  | "reasoning_delta"
  | "tool_call_start"
  | "tool_call_delta"
  | "tool_call_done"
  | "finish"
  | "usage"
  | "done"
  | "error"
  | "ping"
  | "comment"
  | "raw";
export type H2Code =
  | "NO_ERROR"
  | "PROTOCOL_ERROR"
  | "INTERNAL_ERROR"
  | "FLOW_CONTROL_ERROR"
  | "SETTINGS_TIMEOUT"
  | "STREAM_CLOSED"
  | "FRAME_SIZE_ERROR"
  | "REFUSED_STREAM"
  | "CANCEL"
  | "COMPRESSION_ERROR"
  | "CONNECT_ERROR"
  | "ENHANCE_YOUR_CALM"
  | "INADEQUATE_SECURITY"
  | "HTTP_1_1_REQUIRED";
export type PositionName = "middle" | "utf8" | "crlf" | "field" | "blank-line" | "random";

/** Which faults to make, and when. */
export interface Profile {
  /** For editors; ignored. */
  $schema?: string | null;
  /** Default: one is picked and reported. */
  seed?: number | null;
  /** The ready profile to start from. */
  extends?: string | null;
  rules?: Rule[];
  sse?: Grouped | null;
  websocket?: GroupedForSockets | null;
  fixtures?: Fixture[];
  framings?: Framing[];
  /** Untagged requests whose URL or body holds this text join the scope. With `true` they all do, and scopes that ask for that take turns. */
  claim?: boolean | (string | null);
  /** Leaves the attempt out of the draws. */
  sameEveryAttempt?: boolean;
  /** The `settleMs` of rules that give none. */
  settleMs?: number | null;
}
/** Rules grouped by fault, as chaos-maker writes them. */
export interface Grouped {
  drops?: DropRule[];
  delays?: DelayRule[];
  corruptions?: CorruptRule[];
  closes?: CloseRule[];
}
/** The event is not sent. */
export interface DropRule extends RuleBase {
  fault?: "drop";
}
export interface RuleBase extends RequestSelector, EventSelector {
  /** Names the rule in the log, and seeds its draws. Default: `drop-1`. */
  name?: string | null;
  /** On a WebSocket: `down` to the client, which is the default, or `up`. */
  direction?: ("down" | "up") | null;
  /** Only the Nth stream, or request, that the request selectors match. */
  attempt?: number | number[] | null;
  /** Only the Nth match in a stream. */
  onNth?: number | number[] | null;
  /** Every Nth match in a stream. */
  everyNth?: number | null;
  /** The first N matches in a stream. */
  firstN?: number | null;
  /** All but the first N matches in a stream. */
  afterN?: number | null;
  /** From 0 to 1, or a percentage. */
  probability?: string | number;
  /** The most times that it takes effect in a scope. */
  limit?: number | null;
  /** The audit does not mind if it never takes effect. */
  optional?: boolean;
  /** In a frozen profile: the rule that it repeats, whose name finds it too. */
  frozenFrom?: string | string[] | null;
}
export interface RequestSelector {
  /** Part of the URL. `*` is any run of characters; a final `$` ends the path. */
  urlPattern?: string | null;
  method?: string | string[] | null;
  /** The host that the client asked for, or a glob. */
  hostname?: string | null;
  /** Query keys and their values; `*` is any value. */
  queryParams?: Record<string, string> | null;
  /** Request headers and their values; `*` is any value, and null is absent. */
  hasHeaders?: Record<string, string | null> | null;
  /** Text in the body's first 1 MiB. */
  bodyContains?: string | null;
  /** Dotted paths in the request's JSON body and their values, as in `json`. */
  requestJson?: Record<string, unknown> | null;
  /** Stream faults and fixtures reach WebSockets only with `websocket`. */
  transport?: ("http" | "websocket") | null;
}
/** The keys that say which events of a stream a rule is about. */
export interface EventSelector {
  /** An event's name, a glob or a list. `message` is an unnamed event. */
  eventType?: string | string[] | null;
  /** What the event means in its stream's dialect. */
  kind?: Kind | Kind[] | null;
  /** Text in the event's data. */
  dataContains?: string | null;
  /** Dotted paths in the data, and their values; `*` is any value but null. As an index, `-1` is the last item and `*` is any. */
  json?: Record<string, unknown> | null;
}
/** The event is sent late, and order is kept. Delaying every event only shifts the stream. */
export interface DelayRule extends RuleBase {
  fault?: "delay";
  /** The delay, counted from the event's arrival. */
  delayMs: number;
  /** Varies the delay by up to this much, either way. */
  jitterMs?: number;
}
/** The event's data is damaged, or fields of its JSON are edited. Its framing stays valid. */
export interface CorruptRule extends RuleBase {
  fault?: "corrupt";
  /** `truncate` keeps the first half; `wrong-type` sends HTML; `checksum` spoils only a binary frame's checksum. */
  strategy?: "truncate" | "malformed-json" | "empty" | "wrong-type" | "invalid-utf8" | "checksum";
  /** In place of a strategy: dotted paths as in `json`, and their new values, such as `{response.output: null}`. */
  set?: Record<string, unknown> | null;
  /** Dotted paths to remove. */
  unset?: string | string[] | null;
}
/** The stream ends early: at an event, at a set time, or after a silence. */
export interface CloseRule extends RuleBase, EndingOptions, MomentOption {
  fault?: "close";
  /** Before or after the event. */
  when?: "before" | "after";
  /** Closes this long after the stream starts, and not at an event. */
  afterMs?: number | null;
  /** Closes once the client has been sent nothing for this long. */
  idleMs?: number | null;
  /** How the connection ends. */
  end?: "clean" | "abort" | "reset" | "disconnect" | "goaway";
}
export interface EndingOptions {
  /** The wait between the last byte and a failure. Default: the profile's. */
  settleMs?: number | null;
  /** On HTTP/2, the error code of an abort, a reset or a GOAWAY. */
  h2Code?: H2Code | null;
  /** How long the proxy keeps reading the upstream after the ending. */
  keepUpstreamMs?: number | null;
  /** On a WebSocket, the close frame's code. Default: 1000. */
  code?: number | null;
  /** On a WebSocket, the close frame's reason. */
  reason?: string | null;
}
export interface MomentOption {
  /** An exact place in the stream, as a frozen profile gives it. */
  moment?: Moment | null;
}
/** A place in a stream that no event selector can name. */
export interface Moment {
  /** The upstream's events that have passed. */
  events?: number;
  /** The upstream's bytes since then, such as comments. */
  gap?: number;
  /** The faults and heartbeats since those bytes. */
  steps?: number;
  /** The bytes of the next record that precede an ending. */
  partial?: number;
}
/** The same for WebSockets, where `direction` is `inbound`, `outbound` or `both`. */
export interface GroupedForSockets {
  drops?: DropRule[];
  delays?: DelayRule[];
  corruptions?: CorruptRule[];
  closes?: CloseRule[];
}
/** Answers in place of the upstream. Rules apply to its answer as to any other. */
export interface Fixture extends RequestSelector {
  /** Only the Nth request that the selectors match. */
  attempt?: number | number[] | null;
  /** The records to send. */
  events?: TimedMessage[] | null;
  /** A file with the stream's bytes. */
  file?: string | null;
  /** A model's answer, sent a word an event. */
  llm?: LlmAnswer | null;
  /** A HAR file whose answers to play, or the HAR itself. */
  har?: string | Record<string, unknown> | null;
  status?: number;
  contentType?: string | null;
  /** More headers to send; null removes one. */
  responseHeaders?: Record<string, string | null>;
  /** The wait between events. */
  intervalMs?: number;
  /** The wait before each event in turn, in place of `intervalMs`. */
  waitsMs?: (number | null)[] | null;
  end?: "clean" | "abort" | "reset" | "disconnect" | "goaway" | "open";
  onReconnect?: "restart" | "continue" | "last-event-id";
}
/** One of a fixture's records, and the wait before it. */
export interface TimedMessage extends Message {
  /** The wait before it, in place of `intervalMs`. */
  waitMs?: number | null;
}
/** One record: `{event, data, id, retry}`, `{comment}`, `{raw}` or `{base64}`. */
export interface Message {
  event?: string | null;
  /** Text, or any other value to be written as JSON. */
  data?: unknown;
  id?: string | null;
  retry?: number | null;
  comment?: string | null;
  /** Sent exactly as it stands. */
  raw?: string | null;
  /** Like `raw`, for bytes that are not UTF-8. */
  base64?: string | null;
}
/** A model's answer, or one for each turn of a conversation, and the dialect to give it in. */
export interface LlmAnswer extends Answer {
  dialect:
    | "bedrock"
    | "openai-chat"
    | "openai-responses"
    | "anthropic"
    | "gemini"
    | "gemini-interactions"
    | "ai-sdk"
    | "ag-ui"
    | "ollama"
    | "sse";
  /** An answer for each turn. The conversation in the request picks one. */
  turns?: Answer[] | null;
}
/** What a model says in one turn. */
export interface Answer {
  reasoning?: string;
  text?: string;
  toolCall?: ToolCall | null;
  /** Calls to be run in parallel. */
  toolCalls?: ToolCall[] | null;
  /** Default: `tool-calls` if there is a call, or else `stop`. */
  finishReason?: ("stop" | "length" | "content-filter" | "tool-calls") | null;
  usage?: Usage | null;
}
/** A model's request to run a tool. */
export interface ToolCall {
  name: string;
  /** Default: one that no other call of any turn has. */
  id?: string | null;
  /** A map, or text that is sent even if it is not JSON. */
  arguments?: Record<string, unknown> | string;
}
/** The token counts that an answer reports. */
export interface Usage {
  inputTokens?: number;
  /** Default: the number of pieces sent. */
  outputTokens?: number | null;
}
/** Names the framing of responses whose type does not. `none` says that they are no streams. */
export interface Framing extends RequestSelector {
  framing: "sse" | "ndjson" | "json-array" | "aws-eventstream" | "none";
}
/** Events are held and sent in one write. An event that is not selected sends them early. */
export interface CoalesceRule extends RuleBase {
  fault?: "coalesce";
  /** How many events share a write. Default: all of them. */
  count?: number | null;
  /** The longest time that an event is held. */
  maxWaitMs?: number | null;
}
/** The response is compressed with gzip, as a gateway might do. */
export interface CompressRule extends RuleBase, OutageOption {
  fault?: "compress";
  /** If false, nothing is sent until the response ends. */
  flush?: boolean;
}
export interface OutageOption {
  /** An outage: from its first hit, it hits every matching request for so long. */
  forMs?: number | null;
}
/** The upstream handles the request, but its response, streamed or not, is lost or cut short. */
export interface CutRule extends RuleBase, EndingOptions, OutageOption {
  fault?: "cut";
  /** How much of the body the client gets. With 0, the headers are lost too. */
  afterBytes?: number | null;
  /** Cuts this long after the response's headers, instead of `afterBytes`. */
  afterMs?: number | null;
  /** How the connection ends. */
  end?: "clean" | "abort" | "reset" | "disconnect" | "goaway";
}
/** The event is sent more than once. */
export interface DuplicateRule extends RuleBase {
  fault?: "duplicate";
  /** The number of extra copies. */
  copies?: number;
}
/** An error is sent inside the stream, in the stream's own dialect. Then the stream ends. */
export interface ErrorRule extends RuleBase, EndingOptions, MomentOption {
  fault?: "error";
  /** What went wrong. */
  error?: "overloaded" | "rate-limit" | "server";
  /** Default: detected from the events, or else from the request. */
  dialect?:
    | (
        | "bedrock"
        | "openai-chat"
        | "openai-realtime"
        | "openai-responses"
        | "anthropic"
        | "gemini-live"
        | "gemini"
        | "gemini-interactions"
        | "ai-sdk"
        | "ag-ui"
        | "ollama"
        | "llama-cpp"
        | "gradio"
        | "langgraph"
        | "a2a"
        | "mcp"
        | "sse"
      )
    | null;
  /** `failed` sends a failed result, for which few clients raise an error. */
  form?: "error" | "failed";
  /** Before or after the event. */
  when?: "before" | "after";
  /** How the connection ends. */
  end?: "clean" | "abort" | "reset" | "disconnect" | "goaway";
}
/** The request is held before it is sent to the upstream. */
export interface HangRule extends RuleBase, OutageOption {
  fault?: "hang";
  /** How long it is held. Default: until released. */
  ms?: number | null;
}
/** Headers are set or removed, on the request or on the response. */
export interface HeadersRule extends RuleBase, OutageOption {
  fault?: "headers";
  /** Sent to the upstream. Null removes one. */
  requestHeaders?: Record<string, string | null>;
  /** Sent to the client. Null removes one. */
  responseHeaders?: Record<string, string | null>;
}
/** Extra records are sent next to the event, or in its place. Other rules do not see them. */
export interface InjectRule extends RuleBase, MomentOption {
  fault?: "inject";
  /** The records to send. */
  send: Message | Message[];
  /** Where they go, relative to the event. */
  when?: "before" | "after" | "instead";
}
/** The event keeps its meaning, but is written in another way that the standard allows. */
export interface ReframeRule extends RuleBase {
  fault?: "reframe";
  /** The line ending. */
  newline?: ("lf" | "crlf" | "cr") | null;
  /** Starts the stream with a byte order mark (BOM). */
  bom?: boolean;
  /** Leaves out the space after each field's colon. */
  noSpace?: boolean;
  /** Spreads JSON data over several `data` lines. */
  multiline?: boolean;
  /** Adds an `id`, counted from 1, if the event has none. */
  ids?: boolean;
  /** Adds a field that clients must ignore. */
  unknownField?: boolean;
  /** Pads JSON data with spaces until the record has this many bytes. */
  padTo?: number | null;
}
/** The request fails with a network error, of a kind that browsers do not silently retry. */
export interface RefuseRule extends RuleBase, OutageOption {
  fault?: "refuse";
  /** On HTTP/2, the code of the stream's reset. Default: `CANCEL`. */
  h2Code?: H2Code | null;
}
/** The event is held until later events have passed, and is sent in one write with the last. */
export interface ReorderRule extends RuleBase {
  fault?: "reorder";
  /** How many events go ahead of it. */
  by?: number;
  /** Selectors for the event that it must follow, instead of `by`. */
  behind?: EventSelector | null;
}
/** A new stream starts with the events that the rule's previous stream delivered. */
export interface ReplayRule extends RuleBase {
  fault?: "replay";
  /** Repeats only the last N events. Default: all. */
  last?: number | null;
}
/** The proxy answers the request itself, and the upstream never sees it. */
export interface RespondRule extends RuleBase, OutageOption {
  fault?: "respond";
  /** The HTTP status. */
  status?: number;
  /** Headers, such as `Retry-After`. */
  responseHeaders?: Record<string, string | null>;
  /** A body, sent as plain text. Default: the error of a fixture's provider. */
  body?: string | null;
  /** A body, sent as JSON, instead of `body`. */
  bodyJson?: unknown;
}
/** The event's bytes are sent in several chunks, with a pause between them. */
export interface SplitRule extends RuleBase {
  fault?: "split";
  /** A position, or a list of them. */
  at?: (PositionName | number) | (PositionName | number)[];
  /** Cuts every N bytes, counted across events, instead of `at`. */
  size?: number | null;
  /** With `size`, the offset of the first cut in every event. */
  firstCut?: number | null;
  /** The pause at each cut. */
  gapMs?: number;
}
/** The stream goes silent but stays open. Stalling at every event slows a stream down. */
export interface StallRule extends RuleBase, MomentOption {
  fault?: "stall";
  /** How long it lasts. Default: until released. */
  ms?: number | null;
  /** Before or after the event. */
  when?: "before" | "after";
  /** Sends a comment at this interval during the stall. */
  heartbeatMs?: number | null;
  /** On a WebSocket, pings and pongs wait too, as on a dead network. */
  holdPings?: boolean | null;
}
/** The event is cut off, at the latest before its last line ending, and the stream ends. */
export interface TruncateRule extends RuleBase, EndingOptions {
  fault?: "truncate";
  /** How much is sent: bytes, or a percentage. */
  keep?: number | string;
  /** The position to cut at, instead of `keep`. */
  at?: PositionName | number | null;
  /** With `none`, the stream continues. */
  end?: "clean" | "abort" | "reset" | "disconnect" | "goaway" | "none";
}
