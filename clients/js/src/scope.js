"use strict";

const { describeCounts, describeUnapplied } = require("./describe");
const { ChaosError } = require("./error");
const { forwardEnv, forwardProxy } = require("./forward");
const { checkOptions } = require("./options");
const { jsonText, profileText } = require("./profile");

/** @import { ChaosScope, ProfileStatus } from "../types" */
/** @import { Call, Proxy } from "./control" */

const WAIT_MS = 5_000;

/**
 * @param {Proxy} proxy
 * @param {string} id
 * @returns {ChaosScope}
 */
function createScope(proxy, id) {
  const { control, url: proxyUrl } = proxy;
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

  /** @type {ChaosScope} */
  const scope = {
    id,
    url: `${proxyUrl}/__chaos/s/${id}`,

    async origin() {
      /** @type {import("../types/api").ScopeOrigin} */
      const { origin } = await control.json("/origin", scoped({ method: "POST" }));
      return origin;
    },
    forwardProxy: () => forwardProxy(proxy, id),
    forwardEnv: () => forwardEnv(proxy, id),

    async inject(profile, options = {}) {
      checkOptions(options, ["defaultSeed", "holdAudit", "noTransform"]);
      const query = { ...options, defaultSeed: options.defaultSeed ?? proxy.defaultSeed };
      return control.json("/profile", scoped({ method: "PUT", query, body: profileText(profile) }));
    },
    async remove() {
      await control
        .bytes("/profile", scoped({ method: "DELETE" }))
        // A page that still carries the tag needs the scope to be there.
        .catch((error) => ignoreUnknownScope(error) ?? scope.inject({}));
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
      /** @type {ProfileStatus} */
      const { rules } = await control.json("/profile", scoped({ query: { redact: true } }));
      const lines = [
        `Waited ${waitMs} ms for ${count} log ${count === 1 ? "entry" : "entries"} ` +
          `like ${JSON.stringify(wanted)}, and got ${entries.length}.`,
        ...(unapplied.length > 0 ? [describeUnapplied(unapplied)] : []),
        describeCounts(rules),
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
    step: (events = 1, { waitMs = WAIT_MS, ...options } = {}) =>
      control.json(
        "/step",
        scoped({ method: "POST", query: { waitMs }, body: JSON.stringify({ ...options, events }) }),
      ),
    frozen: (options) => control.text("/frozen", scoped({ query: { ...options } })),
    report: () => control.text("/report", scoped()),

    audit: () => control.json("/audit", scoped()),
    async assertApplied() {
      const { ok, message, problems } = await scope.audit();
      if (!ok) throw new ChaosError("unapplied", message, { details: problems });
    },
    conduct: () => control.json("/conduct", scoped()),
    async assertConduct() {
      const { ok, message, findings } = await scope.conduct();
      if (!ok) throw new ChaosError("misconduct", message, { details: findings });
    },
    async reset(options) {
      await control
        .bytes("/reset", scoped({ method: "POST", query: { ...options } }))
        .catch(ignoreUnknownScope);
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
