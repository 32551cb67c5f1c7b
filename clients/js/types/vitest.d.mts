import type { TestAPI } from "vitest";
import type { Fixture } from "./fixture.js";
import type { AdapterOptions } from "./index.js";

export type * from "./index.js";
export { ChaosError } from "./index.js";
export { expect } from "vitest";

/** The scope of one test. Requests to `await chaos.origin()` belong to it. */
export type ChaosFixture = Fixture;

/** Vitest's `test`, with a `chaos` fixture. */
export declare const test: TestAPI<{ chaos: ChaosFixture }>;

/** The same as `test`, with other options than the defaults. */
export declare function createTest(options?: AdapterOptions): typeof test;
