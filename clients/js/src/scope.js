"use strict";

const { connect } = require("./control");
const { ChaosError, badArgument } = require("./error");
const { forwardEnv, forwardProxy } = require("./forward");
const { checkOptions } = require("./options");
const { jsonText, profileText } = require("./profile");

/** @import { ChaosScope, Wait } from "../types" */

/** @param {Wait} [options] */
const waiting = (options) => ({ ...options, waitMs: options?.waitMs ?? 5_000 });

/** @param {string} id */
const requestRoute = (id) => `GET /requests/${encodeURIComponent(id)}`;

/**
 * @param {import("./control").Connection} connection
 * @param {string} id
 * @param {number} [defaultSeed]
 * @returns {ChaosScope}
 */
function createScope(connection, id, defaultSeed) {
  if (!/^[A-Za-z0-9._~-]{1,128}$/.test(id)) {
    const advice = "Use 1 to 128 letters, digits and the characters . _ ~ -";
    throw badArgument(`${JSON.stringify(id)} is not a scope id. ${advice}`);
  }
  const { bytes, json, list, text } = connect(connection, id);

  /** @type {ChaosScope} */
  const scope = {
    id,
    url: `${connection.url}/__chaos/s/${id}`,
    origin: async () => (await json("POST /origin")).origin,
    forwardProxy: () => forwardProxy(connection, id),
    forwardEnv: () => forwardEnv(connection, id),

    async inject(profile, options = {}) {
      checkOptions(options, ["defaultSeed", "holdAudit", "noTransform"]);
      const query = { ...options, defaultSeed: options.defaultSeed ?? defaultSeed };
      return json("PUT /profile", query, profileText(profile));
    },
    async remove() {
      // A page that still carries the tag needs the scope to be there.
      await bytes("DELETE /profile").catch((error) => ignoreUnknownScope(error) ?? scope.inject({}));
    },
    profile: () => json("GET /profile"),
    seed: async () => (await scope.profile()).seed,

    log: async (filter) => (await scope.readLog(filter)).entries,
    readLog: (filter) => json("GET /log", filter),
    async waitFor(filter = {}) {
      const wanted = typeof filter === "string" ? { type: filter } : filter;
      const { count = 1, applied = true } = wanted;
      const { entries, shortfall } = await scope.readLog({ ...waiting(wanted), count, applied });
      // A proxy of another version may not say why.
      if (entries.length < count) throw new ChaosError("timeout", shortfall ?? "The log entries did not come.");
      return entries;
    },

    requests: (filter) => list("requests", filter),
    request: (id) => json(requestRoute(id)),
    upstream: (id) => bytes(`${requestRoute(id)}/upstream`),
    delivered: (id) => bytes(`${requestRoute(id)}/delivered`),

    trigger: async (rule, options) => json("POST /trigger", waiting(options), jsonText(rule, "rule")),
    release: (options) => json("POST /release", waiting(options)),
    step: (events, options) => json("POST /step", { ...waiting(options), events }),
    frozen: (options) => text("GET /frozen", options),
    report: () => text("GET /report"),

    audit: () => json("GET /audit"),
    async assertApplied() {
      const { ok, message, problems } = await scope.audit();
      if (!ok) throw new ChaosError("unapplied", message, { details: problems });
    },
    conduct: () => json("GET /conduct"),
    async assertConduct() {
      const { ok, message, findings } = await scope.conduct();
      if (!ok) throw new ChaosError("misconduct", message, { details: findings });
    },
    async reset(options) {
      await bytes("POST /reset", options).catch(ignoreUnknownScope);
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
