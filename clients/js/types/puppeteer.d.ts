import type { Adapter } from "./adapter";
import type { ClientOptions } from "./index";

export type * from "./index";
export { ChaosError } from "./index";

/** The part of a page that the adapter uses, so that `puppeteer` and `puppeteer-core` both fit. */
export interface PuppeteerPage {
  evaluate(script: string): Promise<unknown>;
  setUserAgent(userAgent: string): Promise<void>;
  isClosed(): boolean;
  once(event: "close", handler: () => void): unknown;
}

export declare const { injectChaos, getChaosLog, getChaosSeed, getChaosScope, removeChaos }: Adapter<PuppeteerPage>;

/** `injectChaos` that returns its own `removeChaos`, for a pair of hooks. */
export declare function useChaos(
  ...args: Parameters<typeof injectChaos>
): Promise<() => Promise<void>>;

/**
 * Opens a page, in a context of its own, whose every request goes through a proxy in forward mode.
 * `injectChaos` then sets its faults. Closing the page closes the context.
 */
export declare function newForwardPage<
  Page extends PuppeteerPage & { createCDPSession(): Promise<unknown> },
>(
  browser: {
    createBrowserContext(options: {
      proxyServer: string;
      proxyBypassList: string[];
    }): Promise<{ newPage(): Promise<Page>; close(): Promise<void> }>;
  },
  options?: ClientOptions,
): Promise<Page>;
