/// <reference types="webdriverio" />
import type { Adapter } from "./adapter";
import type { AdapterOptions, ChaosScope, LogEntry, ProfileSource } from "./index";

export type * from "./index";
export { ChaosError } from "./index";

export declare const { injectChaos, getChaosLog, getChaosSeed, getChaosScope, removeChaos }: Adapter<WebdriverIO.Browser>;

/**
 * Adds the functions above to `browser` as commands, and under Mocha ends each test with its
 * verdict. `options` are the defaults of `injectChaos`.
 */
export declare function registerChaosCommands(
  browser: WebdriverIO.Browser,
  options?: AdapterOptions,
): void;

declare global {
  namespace WebdriverIO {
    interface Browser {
      injectChaos(profile: ProfileSource, options?: AdapterOptions): Promise<void>;
      getChaosLog(): Promise<LogEntry[]>;
      getChaosSeed(): Promise<number | null>;
      getChaosScope(): Promise<ChaosScope>;
      removeChaos(): Promise<void>;
    }
  }
}
