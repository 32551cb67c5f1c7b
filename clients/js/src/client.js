"use strict";

const { connect } = require("./control");
const { badArgument } = require("./error");
const { CLIENT_OPTIONS, checkOptions } = require("./options");
const { createScope } = require("./scope");
const { readSeed } = require("./seed");

const DEFAULT_URL = "http://127.0.0.1:8080";
const SPKI_LIST = "--ignore-certificate-errors-spki-list=";

/** @type {typeof import("../types").createClient} */
const createClient = (options = {}) => {
  checkOptions(options, CLIENT_OPTIONS);
  // Cypress runs this in a browser, which has no `process`.
  const env = typeof process === "undefined" ? {} : process.env;
  const url = baseUrl(options.url || env.SSE_CHAOS_URL || DEFAULT_URL);
  // SSE_CHAOS_CONTROL_URL belongs with SSE_CHAOS_URL, so the `url` option overrides both.
  const controlUrl = baseUrl(
    options.controlUrl || (!options.url && env.SSE_CHAOS_CONTROL_URL) || url,
  );
  const token = options.token ?? env.SSE_CHAOS_TOKEN;
  const connection = { url, controlUrl, token, fetch: options.fetch ?? fetch };
  const { json, list } = connect(connection);
  const defaultSeed = readSeed(env.SSE_CHAOS_SEED);

  return {
    url,
    controlUrl,
    health: () => json("GET /health"),
    openapi: () => json("GET /openapi.json"),
    scopes: () => list("scopes"),
    profiles: () => list("profiles"),
    launchArgs: async () => [SPKI_LIST + (await json("GET /health")).caSpkiHash],
    scope: (id = "default") => createScope(connection, id, defaultSeed),
    newScope: (label = "") => createScope(connection, uniqueId(label), defaultSeed),
  };
};

/** @param {string} text */
function baseUrl(text) {
  try {
    const { protocol, origin, pathname } = new URL(text);
    if (/^https?:$/.test(protocol)) return origin + pathname.replace(/(\/__chaos(\/.*)?|\/)$/, "");
  } catch {
    // `URL.canParse` is too new for the browser in Cypress 13.
  }
  const advice = `Set SSE_CHAOS_URL, or the \`url\` option, to one like ${DEFAULT_URL}.`;
  throw badArgument(`${JSON.stringify(text)} is not a URL. ${advice}`);
}

/**
 * An id that starts with the label, so that a person can find a test in the inspector.
 * @param {string} label
 */
function uniqueId(label) {
  const words =
    label
      .toLowerCase()
      .slice(0, 60)
      .match(/[a-z0-9]+/g) ?? [];
  const random = Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  );
  return [...words, random.join("")].join("-");
}

module.exports = { createClient, SPKI_LIST };
