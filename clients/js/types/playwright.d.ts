import type { test as base, Page, TestType } from "@playwright/test";
import type { Adapter } from "./adapter";
import type { Fixture } from "./fixture";
import type { AdapterOptions } from "./index";

export type * from "./index";
export { ChaosError } from "./index";
export { expect } from "@playwright/test";

export interface RouteOption {
  /** For an app that cannot point at the proxy: sends these URLs to it, by `page.route`. */
  route?: Parameters<Page["route"]>[0];
}

export interface ForwardOption {
  /** Uses the proxy as the browser's HTTP proxy, so that the app keeps its own URLs. */
  forward?: boolean;
}

/** The scope of one test, which every page and worker of its contexts belongs to. */
export type ChaosFixture = Fixture<RouteOption>;

export interface ChaosTestOptions {
  chaosOptions: AdapterOptions & ForwardOption;
}

export declare const test: typeof base extends TestType<infer Test, infer Worker>
  ? TestType<Test & ChaosTestOptions & { chaos: ChaosFixture }, Worker>
  : never;

export type PlaywrightAdapter = Adapter<Page, AdapterOptions & RouteOption>;

export declare const { injectChaos, getChaosLog, getChaosSeed, getChaosScope, removeChaos }: PlaywrightAdapter;
