import type {
  AuditReport,
  ConductReport,
  FrozenQuery,
  Health,
  LogEntry,
  LogPage,
  LogQuery,
  ProfileReport as ProfileStatus,
  PutProfileQuery,
  ReadyProfile,
  ReleaseQuery,
  RequestDetail as RequestDetails,
  RequestsQuery as RequestFilter,
  RequestSummary,
  ResetQuery,
  ScopeSummary,
  StepQuery,
  Streams,
  TriggerQuery,
} from "./api";
import type { Profile, Rule } from "./profile";

export type * from "./profile";
export type { AuditProblem, ConductFinding } from "./api";
export type { AuditReport, ConductReport, Health, LogEntry, LogPage, ProfileStatus };
export type { ReadyProfile, RequestDetails, RequestFilter, RequestSummary, ScopeSummary };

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

export type LogFilter = Omit<LogQuery, "count" | "waitMs">;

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

/** `request` is a request's `id`, or a log entry's `detail.connectionId`. */
export interface LiveOptions extends Pick<TriggerQuery, "request">, Wait {}

export interface SeedOption {
  /** The seed, if the profile has none. Default: `SSE_CHAOS_SEED`, then a random one. */
  defaultSeed?: number;
}

export type InjectOptions = SeedOption & Pick<PutProfileQuery, "holdAudit" | "noTransform">;

export interface StrictOption {
  /** With `false`, a fault that did not happen is a warning, and no failure. Default: true. */
  strict?: boolean;
}

export interface AdapterOptions extends ClientOptions, StrictOption {}

/** An HTTP proxy's settings, as Playwright's `proxy` option takes them. */
export interface ForwardProxy {
  server: string;
  username: string;
  password: string;
}

/** The rules that `trigger` can carry out at once. */
export type TriggerRule = Extract<Rule, { fault: "close" | "error" | "stall" | "inject" }>;

/** One test's profile, counters, log and requests. */
export interface ChaosScope {
  readonly id: string;
  /** A base URL whose requests belong to this scope. An absolute path loses it: see `origin`. */
  readonly url: string;
  /** An origin on a port of the scope's own: the best base URL for an SDK. Call `inject` first. */
  origin(): Promise<string>;
  /** In forward mode: the variables that send an unchanged backend or SDK through this scope. */
  forwardEnv(): Promise<Record<string, string>>;
  /** In forward mode: the proxy's address, with the credentials that name this scope. */
  forwardProxy(): Promise<ForwardProxy>;
  /** Sets the profile and makes the scope. The log stays, and the counters restart. */
  inject(profile: ProfileSource, options?: InjectOptions): Promise<ProfileStatus>;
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
  readLog(filter?: LogQuery): Promise<LogPage>;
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
  trigger(rule: TriggerRule, options?: LiveOptions): Promise<Streams>;
  /**
   * Ends stalls and hangs; with `events`, lets that many through and stalls again. Waits for one,
   * or throws.
   */
  release(options?: ReleaseQuery): Promise<Streams>;
  /**
   * Lets `events` (1) through a stalled stream, and resolves once they have been written. Throws if
   * they do not come.
   */
  step(events?: number, options?: Omit<StepQuery, "events">): Promise<Streams>;
  /**
   * A deterministic YAML profile that repeats the applied faults, or those of one `request`.
   * `redact` masks the secrets in it, for a file that others will see.
   */
  frozen(options?: FrozenQuery): Promise<string>;
  /** The scope's timeline as one self-contained HTML page. */
  report(): Promise<string>;
  /** Whether each rule of every profile so far took effect, with the likely cause where not. */
  audit(): Promise<AuditReport>;
  /** Throws if the audit finds any problem. */
  assertApplied(): Promise<void>;
  /** How the client retried, resumed and closed its streams. */
  conduct(): Promise<ConductReport>;
  /** Throws if any finding is `required`. Advice alone passes. */
  assertConduct(): Promise<void>;
  /**
   * Deletes the scope, aborting any open stream. `default` is made anew, as at start-up. With
   * `keepOpen`, the scope is only emptied, and its streams go on.
   */
  reset(options?: ResetQuery): Promise<void>;
}

export interface ChaosClient {
  readonly url: string;
  readonly controlUrl: string;
  health(): Promise<Health>;
  openapi(): Promise<Record<string, unknown>>;
  scopes(): Promise<ScopeSummary[]>;
  /** The ready profiles. */
  profiles(): Promise<ReadyProfile[]>;
  /** The command-line arguments that make Chromium, workers included, trust the proxy's CA. */
  launchArgs(): Promise<string[]>;
  /** The scope of that id, `default` without one. Its first `inject` makes it. */
  scope(id?: string): ChaosScope;
  /** A scope whose id no other test has. Its first `inject` makes it. */
  newScope(label?: string): ChaosScope;
}

export declare function createClient(options?: ClientOptions): ChaosClient;

type OneOrMore = string | string[];

/** The flags of `sse-chaos serve`, in camelCase. */
export interface ProxyOptions {
  /** Where requests go, as `[PREFIX=]URL`. With none, only fixtures answer. */
  upstream?: OneOrMore;
  mount?: OneOrMore;
  /** Hosts for forward mode, as `HOST[:PORT][=URL]`. */
  intercept?: OneOrMore;
  tunnel?: OneOrMore;
  /** Puts the demo chat app behind the proxy, at `/chat`. */
  demo?: boolean;
  /** The profile of requests that belong to no test: a file or a ready one. */
  profile?: string;
  seed?: number;
  /** Default: any free one. `chaosWebServer` tries 8080 first. */
  port?: number;
  controlPort?: number;
  token?: string;
  /** The folder of fixtures' files. */
  fixtures?: string;
  preserveHost?: boolean;
  insecure?: boolean;
  caFile?: string;
  logFile?: string;
  /** With `false`, each fault gets a line on stderr. Default: only warnings do. */
  quiet?: boolean;
  /** The ports that `origin()` may use, as `A-B`. */
  scopePorts?: string;
  settleMs?: number;
  redact?: OneOrMore;
  anonymous?: boolean;
  /** Any other flags, such as `["--max-log", "500"]`. */
  args?: string[];
}

export interface RunningProxy {
  url: string;
  client: ChaosClient;
  stop(): Promise<void>;
}

/** Starts a proxy. It ends with this process at the latest, and does not keep it running. */
export function startProxy(options?: ProxyOptions): Promise<RunningProxy>;

/**
 * An entry for Playwright's `webServer`. It sets `SSE_CHAOS_URL`; if that already names a running
 * proxy, as it does under `hunt`, that one is used.
 */
export function chaosWebServer(options?: ProxyOptions): {
  command: string;
  env: Record<string, string>;
  url: string;
  /** The proxy's address, for `use.baseURL`. */
  baseURL: string;
  reuseExistingServer: boolean;
  timeout: number;
};

/**
 * For Cypress's `setupNodeEvents`, which must return the result. Starts a proxy that stops when
 * Cypress does, unless `SSE_CHAOS_URL` names one. It becomes the `baseUrl` if there is none.
 */
export function startCypressProxy<
  Config extends { env: Record<string, unknown>; baseUrl?: unknown },
>(config: Config, options?: ProxyOptions): Promise<Config>;

export declare class ChaosError extends Error {
  constructor(
    code: string,
    message: string,
    extra?: { status?: number; details?: unknown[]; cause?: unknown },
  );
  /**
   * The control API's code, or `unreachable`, `not_sse_chaos`, `not_forwarding`, `bad_argument`,
   * `timeout`, `unapplied`, `misconduct`, `no_python`, `cannot_start`.
   */
  readonly code: string;
  /** The control API's HTTP status, if it answered. */
  readonly status: number | undefined;
  /** For a bad profile, each `{ line, key, message }`. For a verdict, what it found. */
  readonly details: unknown[];
}
