import type { AdapterOptions, ChaosScope, LogEntry, ProfileSource } from "./index";

/** What the Playwright, Puppeteer and WebdriverIO entries each offer for their own kind of page. */
export interface Adapter<Page, Options = AdapterOptions> {
  /**
   * Gives the page its own scope with this profile, before or after it has loaded. A second call
   * replaces the profile.
   */
  injectChaos: (page: Page, profile: ProfileSource, options?: Options) => Promise<void>;
  /** The page's log; empty if nothing was injected. */
  getChaosLog: (page: Page) => Promise<LogEntry[]>;
  /** The seed of the page's profile; null if it has none. */
  getChaosSeed: (page: Page) => Promise<number | null>;
  /** The page's scope, for `assertApplied`, `step`, `trigger`, `origin` and the rest. */
  getChaosScope: (page: Page) => ChaosScope;
  /**
   * Takes the page's faults away, and fails the test if one of them did not happen. Open streams go
   * on, and `getChaosLog` keeps its last answer.
   */
  removeChaos: (page: Page) => Promise<void>;
}
