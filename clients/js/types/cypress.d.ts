/// <reference types="cypress" />
import type {
  ChaosScope,
  ClientOptions,
  LogEntry,
  LogFilter,
  ProfileSource,
  RequestFilter,
  RequestSummary,
  StrictOption,
} from "./index";

export type * from "./index";
export { ChaosError } from "./index";

export type CypressOptions = Omit<ClientOptions, "fetch"> &
  StrictOption & {
    /**
     * This runner's scope, unless the `userAgent` setting holds a tag. Default: `SSE_CHAOS_SCOPE`,
     * then `default`.
     */
    scope?: string;
  };

/** Importing this module adds the commands. Call this in the support file to give them options. */
export declare function registerChaosCommands(options?: CypressOptions): void;

type ScopeCall =
  "trigger" | "step" | "release" | "request" | "frozen" | "audit" | "conduct" | "origin";
type ScopeCommand<Name extends ScopeCall> = (
  ...args: Parameters<ChaosScope[Name]>
) => Cypress.Chainable<Awaited<ReturnType<ChaosScope[Name]>>>;

declare global {
  namespace Cypress {
    interface Chainable {
      /** Sets the profile of this runner's scope for the rest of the test. */
      injectChaos(profile: ProfileSource): Chainable<null>;
      /** Takes the faults, fixtures and claim away. Open streams, the log and the seed stay. */
      removeChaos(): Chainable<null>;
      getChaosSeed(): Chainable<number>;
      /** A query: it reads the log again until the assertions after it pass. */
      getChaosLog(filter?: LogFilter & Partial<Timeoutable>): Chainable<LogEntry[]>;
      /** A query, as `getChaosLog` is. */
      getChaosRequests(filter?: RequestFilter & Partial<Timeoutable>): Chainable<RequestSummary[]>;
      getChaosRequest: ScopeCommand<"request">;
      getFrozenChaos: ScopeCommand<"frozen">;
      triggerChaos: ScopeCommand<"trigger">;
      stepChaos: ScopeCommand<"step">;
      releaseChaos: ScopeCommand<"release">;
      getChaosOrigin: ScopeCommand<"origin">;
      getChaosAudit: ScopeCommand<"audit">;
      /** Fails if the audit finds any problem, such as a rule that was never applied. */
      assertChaosApplied(): Chainable<null>;
      getChaosConduct: ScopeCommand<"conduct">;
      /** Fails if the page retried or resumed wrongly. Advice alone passes. */
      assertChaosConduct(): Chainable<null>;
    }
  }
}
