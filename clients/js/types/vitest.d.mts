import type { TestAPI } from "vitest";
import type { Fixture } from "./fixture.js";
import type { ClientOptions, StrictOption, UnmatchedOption } from "./index.js";

export type * from "./index.js";
export { ChaosError } from "./index.js";
export { expect } from "vitest";

/** The scope of one test. Requests to `await chaos.origin()` belong to it. */
export type ChaosFixture = Fixture;

/** `strict` is true unless it is set. */
export type ChaosOptions = ClientOptions & StrictOption & UnmatchedOption;

/** Vitest's `test`, with a `chaos` fixture. */
export declare const test: TestAPI<{ chaos: ChaosFixture }>;

/** The same as `test`, with other options than the defaults. */
export declare function createTest(options?: ChaosOptions): typeof test;
