"use strict";

const { ChaosError } = require("./error");
const { jsonText, profileText } = require("./profile");
const { describeCounts, describeUnapplied, describeUnmatched } = require("./unmatched");

/** @import { ChaosScope, ProfileStatus } from "../types" */
/** @import { Call, Control } from "./control" */

const WAIT_MS = 5_000;

/**
 * @param {Control} control
 * @param {string} proxyUrl
 * @param {string} id
 * @returns {ChaosScope}
 */
function createScope(control, proxyUrl, id) {
  if (!/^[A-Za-z0-9._~-]{1,128}$/.test(id)) {
    throw new ChaosError(
      "bad_argument",
      `${JSON.stringify(id)} is not a scope id. Use 1 to 128 letters, digits and the characters . _ ~ -`,
    );
  }
  /** @type {(call?: Call) => Call} */
  const scoped = (call = {}) => ({ ...call, query: { ...call.query, scope: id } });
  /** @type {(requestId: string) => string} */
  const requestPath = (requestId) => `/requests/${encodeURIComponent(requestId)}`;

  // A new profile restarts the proxy's counters, so `assertMatched` needs those of the profiles
  // before it.
  /** @type {ProfileStatus["rules"]} */
  let earlierRules = [];
  let hasRules = false;
  // The proxy freezes only the profile in force, so `remove` keeps the answer for the one it ends.
  /** @type {Promise<string> | undefined} */
  let removed;

  /** @type {ChaosScope} */
  const scope = {
    id,
    url: `${proxyUrl}/__chaos/s/${id}`,

    async inject(profile) {
      const body = profileText(profile);
      const replaced = hasRules ? await scope.profile().catch(ignoreUnknownScope) : undefined;
      /** @type {ProfileStatus} */
      const status = await control.json("/profile", scoped({ method: "PUT", body }));
      earlierRules = earlierRules.concat(replaced?.rules ?? []);
      hasRules = status.rules.length > 0;
      removed = undefined;
      return status;
    },
    async remove() {
      const status = await scope.profile().catch(ignoreUnknownScope);
      const frozen = status && scope.frozen();
      await frozen?.catch(() => {}); // a refusal is for whoever asks for `frozen`
      await scope.inject({ seed: status?.seed });
      removed = frozen;
    },
    profile: () => control.json("/profile", scoped()),
    seed: async () => (await scope.profile()).seed,

    log: async (filter) => (await scope.readLog(filter)).entries,
    readLog: (filter) => control.json("/log", scoped({ query: { ...filter } })),
    async waitFor(filter = {}) {
      const {
        count = 1,
        waitMs = WAIT_MS,
        applied = true,
        ...selectors
      } = typeof filter === "string" ? { type: filter } : filter;
      const wanted = { ...selectors, applied: applied ?? undefined };
      const { entries } = await scope.readLog({ ...wanted, count, waitMs });
      if (entries.length >= count) return entries;
      const unapplied = applied ? await scope.log({ ...selectors, applied: false }) : [];
      const lines = [
        `Waited ${waitMs} ms for ${count} log ${count === 1 ? "entry" : "entries"} ` +
          `like ${JSON.stringify(wanted)}, and got ${entries.length}.`,
        ...(unapplied.length > 0 ? [describeUnapplied(unapplied)] : []),
        describeCounts((await scope.profile()).rules),
      ];
      throw new ChaosError("timeout", lines.join("\n"));
    },

    requests: (filter) => control.list("/requests", "requests", scoped({ query: { ...filter } })),
    request: (requestId) => control.json(requestPath(requestId), scoped()),
    upstream: (requestId) => control.bytes(`${requestPath(requestId)}/upstream`, scoped()),
    delivered: (requestId) => control.bytes(`${requestPath(requestId)}/delivered`, scoped()),

    trigger: async (rule, { waitMs = WAIT_MS, request } = {}) =>
      control.json(
        "/trigger",
        scoped({ method: "POST", query: { waitMs, request }, body: jsonText(rule, "rule") }),
      ),
    release: ({ waitMs = WAIT_MS, ...options } = {}) =>
      control.json(
        "/release",
        scoped({ method: "POST", query: { waitMs }, body: JSON.stringify(options) }),
      ),
    frozen: () => removed ?? control.text("/frozen", scoped()),
    report: () => control.text("/report", scoped()),

    async assertMatched() {
      const rules = earlierRules.concat(
        (await scope.profile().catch(ignoreUnknownScope))?.rules ?? [],
      );
      if (rules.length === 0 || rules.some((rule) => rule.matched > 0 || rule.fired > 0)) return;
      const tagged = (await scope.requests().catch(ignoreUnknownScope)) ?? [];
      const untagged =
        id === "default" ? [] : await createScope(control, proxyUrl, "default").requests();
      throw new ChaosError("unmatched", describeUnmatched({ proxyUrl, rules, tagged, untagged }));
    },
    async reset() {
      await control.bytes("/reset", scoped({ method: "POST" })).catch(ignoreUnknownScope);
      earlierRules = [];
      hasRules = false;
      removed = undefined;
    },
  };
  return scope;
}

/** @param {unknown} error */
function ignoreUnknownScope(error) {
  if (error instanceof ChaosError && error.code === "unknown_scope") return undefined;
  throw error;
}

module.exports = { createScope, ignoreUnknownScope };
