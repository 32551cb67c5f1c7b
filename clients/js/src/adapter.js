"use strict";
// Which scope belongs to which page. Each runner supplies only its way of tagging one.

const { createClient } = require("./client");
const { ChaosError } = require("./error");
const { ignoreUnknownScope } = require("./scope");

/** @import { ChaosClient, ChaosScope, ClientOptions, LogEntry } from "../types" */

/**
 * @template Page, Options
 * @typedef {object} Runner
 * @property {(page: Page, scopeId: string) => Promise<() => Promise<void>>} tag
 *   Returns how to undo it.
 * @property {(page: Page, client: ChaosClient, options: Options) => Promise<void>} [configure]
 *   Runs at each injection.
 * @property {(page: Page, reset: () => void) => void} whenGone
 *   Calls back once nothing of the page can use the scope.
 * @property {boolean} [workersKeepTag]
 *   Untagging misses running workers, so the scope must last until `whenGone`.
 * @property {(page: Page) => object} [identify]
 *   For a runner that hands out several objects for one page.
 * @property {() => number | undefined} [defaultSeed]
 *   For a runner that retries tests: the seed of a profile that has none.
 * @property {(page: Page) => Injection | undefined} [bound]
 *   For a page whose requests belong to one scope for life, so that it needs no tag.
 */

/** @typedef {{ client: ChaosClient, scope: ChaosScope, untag?: () => Promise<void> }} Injection */

/**
 * @template {object} Page
 * @template {ClientOptions} Options
 * @param {Runner<Page, Options>} runner
 * @returns {import("../types/adapter").Adapter<Page, Options>}
 */
function createAdapter({
  tag,
  configure,
  whenGone,
  workersKeepTag = false,
  identify = (page) => page,
  defaultSeed,
  bound,
}) {
  /** @type {WeakMap<object, { injection?: Injection, lastLog: LogEntry[], turn: Promise<unknown> }>} */
  const states = new WeakMap();

  /** @param {Page} page */
  function stateOf(page) {
    if (typeof page !== "object" && typeof page !== "function") {
      throw new ChaosError(
        "bad_argument",
        `The first argument must be the page, but it is ${String(page)}.`,
      );
    }
    const state = states.get(identify(page)) ?? { lastLog: [], turn: Promise.resolve() };
    states.set(identify(page), state);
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

  return {
    injectChaos: (page, profile, options = /** @type {Options} */ ({})) =>
      inTurn(page, async (state) => {
        state.lastLog = [];
        const seed = { defaultSeed: defaultSeed?.() };
        const known = state.injection ?? bound?.(page);
        if (known) {
          await known.scope.inject(profile, seed);
          state.injection = known;
        } else {
          const client = createClient(options);
          const scope = client.newScope("page");
          // Nobody waits for this clean-up, and the proxy drops an idle scope by itself.
          const reset = () => scope.reset().catch(() => {});
          await scope.inject(profile, seed);
          try {
            state.injection = { client, scope, untag: await tag(page, scope.id) };
          } catch (error) {
            await reset();
            throw error;
          }
          whenGone(page, reset);
        }
        await configure?.(page, state.injection.client, options);
      }),

    getChaosLog: (page) =>
      inTurn(page, async ({ injection, lastLog }) => injection?.scope.log() ?? lastLog),

    getChaosSeed: (page) => inTurn(page, async ({ injection }) => injection?.scope.seed() ?? null),

    getChaosScope(page) {
      const { injection } = stateOf(page);
      if (!injection)
        throw new ChaosError(
          "bad_argument",
          "This page has no scope. Await injectChaos(page, {}) first.",
        );
      return injection.scope;
    },

    removeChaos: (page) =>
      inTurn(page, async (state) => {
        if (!state.injection) return;
        const { scope, untag } = state.injection;
        state.injection = undefined;
        await untag?.();
        try {
          state.lastLog = await scope.log();
          // A reset would break the open streams, so with any of them it waits until the page is
          // gone.
          const inUse =
            workersKeepTag || bound?.(page) || (await scope.requests({ open: true })).length > 0;
          await (inUse ? scope.remove() : scope.reset());
        } catch (error) {
          ignoreUnknownScope(error);
        }
      }),
  };
}

module.exports = { createAdapter };
