"use strict";

const { connect } = require("./control");
const { ChaosError } = require("./error");
const { launchArgs } = require("./forward");
const { CLIENT_OPTIONS, checkOptions } = require("./options");
const { createScope } = require("./scope");
const { readSeed } = require("./seed");

const DEFAULT_URL = "http://127.0.0.1:8080";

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
  const control = connect({ url: controlUrl, token, fetch: options.fetch ?? fetch });
  const proxy = { control, url, token, defaultSeed: readSeed(env.SSE_CHAOS_SEED) };

  return {
    url,
    controlUrl,
    health: () => control.json("/health"),
    openapi: () => control.json("/openapi.json"),
    scopes: () => control.list("/scopes", "scopes"),
    profiles: () => control.list("/profiles", "profiles"),
    launchArgs: () => launchArgs(proxy),
    scope: (id = "default") => createScope(proxy, id),
    newScope: (label = "") => createScope(proxy, uniqueId(label)),
  };
};

/** @param {string} text */
function baseUrl(text) {
  const url = /^https?:\/\//i.test(text) ? parseUrl(text) : undefined;
  if (!url) {
    throw new ChaosError(
      "bad_argument",
      `${JSON.stringify(text)} is not a URL. Set SSE_CHAOS_URL, or the \`url\` option, to one like ${DEFAULT_URL}.`,
    );
  }
  return url.origin + url.pathname.replace(/(\/__chaos(\/.*)?|\/)$/, "");
}

/**
 * `URL.canParse` is too new for the browser in Cypress 13.
 * @param {string} text
 */
function parseUrl(text) {
  try {
    return new URL(text);
  } catch {
    return undefined;
  }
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

module.exports = { createClient };
