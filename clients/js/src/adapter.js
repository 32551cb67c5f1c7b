"use strict";
// `injectChaos` and its companions: which scope belongs to which page. Each runner supplies its way
// of tagging a page, and of failing a test.

const { createClient } = require("./client");
const { badArgument } = require("./error");
const { CLIENT_OPTIONS, checkOptions, clientOptions } = require("./options");
const { ignoreUnknownScope } = require("./scope");
const { awaitVerdict, isUnjudged, judge } = require("./unjudged");

/** @import { AdapterOptions, ChaosClient, ChaosScope, LogEntry } from "../types" */
/** @import { Closer, Injection, Report } from "./unjudged" */

/**
 * @template Page, Options
 * @typedef {object} Runner
 * @property {(page: Page, scopeId: string) => Promise<() => Promise<void>>} tag
 *   Makes the page's requests name the scope, and returns how to undo that.
 * @property {(page: Page) => Promise<() => Promise<unknown>>} observe See observer.js.
 * @property {(page: Page, reset: () => Promise<void>) => void} whenGone
 *   Calls `reset` once nothing of the page can use the scope.
 * @property {(page: Page) => Closer[]} [closers] The methods that end the page.
 * @property {Report} [report] Hands a verdict to the running test. Without it, a failure is thrown.
 * @property {string[]} [ownOptions] The options that `configure` reads.
 * @property {(page: Page, client: ChaosClient, options: Options) => Promise<void>} [configure]
 *   Runs after each injection.
 * @property {boolean} [workersKeepTag]
 *   True if running workers cannot be untagged, so that the scope must last until `whenGone`.
 * @property {(page: Page) => object} [identify]
 *   Gives one key for a page, where a runner hands out several objects for it.
 * @property {() => number | undefined} [defaultSeed] The seed for a profile that has none.
 * @property {(page: Page) => Tagged | undefined} [bound]
 *   Gives the scope of a page that belongs to one for life, and so needs no tag.
 */

/** @typedef {Injection & { untag?: () => Promise<void> }} Tagged */

/**
 * @template {object} Page
 * @template {AdapterOptions} Options
 * @param {Runner<Page, Options>} runner
 * @returns {import("../types/adapter").Adapter<Page, Options> & { judge(page: Page): Promise<void> }}
 */
function createAdapter(runner) {
  /** @type {WeakMap<object, { injection?: Tagged, lastLog: LogEntry[], turn: Promise<unknown> }>} */
  const states = new WeakMap();

  /** @param {Page} page */
  function stateOf(page) {
    if (Object(page) !== page) {
      throw badArgument(`The first argument must be the page, but it is ${String(page)}.`);
    }
    const key = runner.identify?.(page) ?? page;
    const state = states.get(key) ?? { lastLog: [], turn: Promise.resolve() };
    states.set(key, state);
    return state;
  }

  /**
   * Calls on one page take turns, so that two at once cannot make two scopes.
   * @template Result
   * @param {Page} page
   * @param {(state: ReturnType<typeof stateOf>) => Promise<Result>} call
   */
  async function inTurn(page, call) {
    const state = stateOf(page);
    const result = state.turn.then(() => call(state));
    state.turn = result.catch(() => {});
    return result;
  }

  /**
   * @param {Page} page
   * @param {Options} options
   * @param {(scope: ChaosScope) => Promise<unknown>} inject
   */
  async function tagWithNewScope(page, options, inject) {
    const proxy = clientOptions(options);
    const scope = createClient(proxy).newScope("page");
    /** @type {Tagged} */
    const injection = { proxy, scope };
    // If this fails, the proxy drops the idle scope by itself.
    const reset = () => scope.reset({ dropAudit: !isUnjudged(injection) }).catch(() => {});
    await inject(scope);
    try {
      injection.untag = await runner.tag(page, scope.id);
    } catch (error) {
      await reset();
      throw error;
    }
    runner.whenGone(page, reset);
    return injection;
  }

  return {
    async injectChaos(page, profile, options = /** @type {Options} */ ({})) {
      checkOptions(options, [...CLIENT_OPTIONS, "strict", ...(runner.ownOptions ?? [])]);
      const callers = new Error().stack?.split("\n").slice(2).join("\n");
      await inTurn(page, async (state) => {
        state.lastLog = [];
        const settings = { defaultSeed: runner.defaultSeed?.(), holdAudit: true };
        const inject = (/** @type {ChaosScope} */ scope) => scope.inject(profile, settings);
        const known = state.injection ?? runner.bound?.(page);
        if (known) await inject(known.scope);
        const injection = known ?? (await tagWithNewScope(page, options, inject));
        Object.assign(injection, { callers, strict: options.strict ?? injection.strict });
        state.injection = injection;
        injection.settled ??= await runner.observe(page);
        awaitVerdict(injection, runner.closers?.(page) ?? [], runner.report);
        await runner.configure?.(page, createClient(injection.proxy), options);
      });
    },

    getChaosLog: (page) =>
      inTurn(page, async ({ injection, lastLog }) => injection?.scope.log() ?? lastLog),

    getChaosSeed: (page) => inTurn(page, async ({ injection }) => injection?.scope.seed() ?? null),

    getChaosScope(page) {
      const { injection } = stateOf(page);
      if (injection) return injection.scope;
      throw badArgument("This page has no scope. Await injectChaos(page, {}) first.");
    },

    judge: (page) => inTurn(page, async ({ injection }) => injection && judge(injection)),

    removeChaos: (page) =>
      inTurn(page, async (state) => {
        const { injection } = state;
        if (!injection) return;
        const { scope, untag } = injection;
        state.injection = undefined;
        await judge(injection).finally(async () => {
          await untag?.();
          try {
            state.lastLog = await scope.log();
            // A reset would break the open streams, so a scope in use stays until its page is gone.
            const inUse =
              runner.workersKeepTag ||
              runner.bound?.(page) ||
              (await scope.requests({ open: true })).length > 0;
            await (inUse ? scope.remove() : scope.reset({ dropAudit: true }));
          } catch (error) {
            ignoreUnknownScope(error);
          }
        });
      }),
  };
}

module.exports = { createAdapter };
