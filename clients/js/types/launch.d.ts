import type { ChaosClient } from "./index";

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
  /** Default: any free one, or 8080 for `chaosWebServer`. */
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
