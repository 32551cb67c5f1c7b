"use strict";
// One call to the control API, with every way that it can fail turned into a ChaosError.

const { ChaosError } = require("./error");
const { printable } = require("./printable");

/** How long the proxy may take to answer, beyond the wait that the call asked for. */
const ANSWER_MS = 15_000;
/** How often to ask again for a claim. The proxy holds each call for ten seconds. */
const TURNS = 60;
const TOKEN_HINT = "\nSet SSE_CHAOS_TOKEN, or the `token` option, to the proxy's --token.";

/**
 * @typedef {Record<string, string | number | boolean | null | undefined>} Query
 * @typedef {{ method?: string, query?: Query, body?: string }} Call
 * @typedef {ReturnType<typeof connect>} Control
 * @typedef {{ control: Control, url: string, token?: string, defaultSeed?: number }} Proxy
 * @typedef {{ url: string, token: string | undefined, fetch: import("../types").ControlFetch }} Connection
 */

/** @param {Connection} connection */
function connect({ url, token, fetch }) {
  /** @type {(path: string, call?: Call, turns?: number) => Promise<Uint8Array>} */
  const bytes = async (path, { method = "GET", query = {}, body } = {}, turns = TURNS) => {
    const target = new URL(`${url}/__chaos${path}`);
    for (const [key, value] of Object.entries(query)) {
      if (value != null) target.searchParams.set(key, String(value));
    }
    /** @type {Record<string, string>} */
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    if (body !== undefined) {
      headers["content-type"] = isJson(body) ? "application/json" : "application/yaml";
    }
    const waitMs = Math.ceil(Math.max(0, Number(query.waitMs) || 0));
    const signal = AbortSignal.timeout(Math.min(ANSWER_MS + waitMs, 2 ** 31 - 1));

    let response, answer;
    try {
      response = await fetch(target.href, { method, headers, body, signal });
      answer = new Uint8Array(await response.arrayBuffer());
    } catch (error) {
      throw unreachable(url, error);
    }
    if (response.ok) return answer;
    const error = refusal(url, response.status, asText(answer));
    if (error.code === "claim_busy" && turns) return bytes(path, { method, query, body }, turns - 1);
    throw error;
  };

  /** @type {(path: string, call?: Call) => Promise<string>} */
  const text = async (path, call) => asText(await bytes(path, call));

  /** @type {<Answer>(path: string, call?: Call) => Promise<Answer>} */
  const json = async (path, call) => {
    const answer = await text(path, call);
    // A dev server answers every path with its index page.
    if (!isJson(answer)) throw notTheProxy(url, 200);
    return JSON.parse(answer);
  };

  /** @type {<Item>(path: string, key: string, call?: Call) => Promise<Item[]>} */
  const list = async (path, key, call) => {
    const items = /** @type {Record<string, unknown> | null} */ (await json(path, call))?.[key];
    if (!Array.isArray(items)) throw notTheProxy(url, 200);
    return items;
  };

  return { bytes, text, json, list };
}

/** @param {Uint8Array} bytes */
function asText(bytes) {
  return new TextDecoder().decode(bytes);
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {string} url
 * @param {unknown} error
 */
function unreachable(url, error) {
  const { message, cause } =
    /** @type {{ message: string, cause?: { code?: string, message?: string } }} */ (error);
  return new ChaosError(
    "unreachable",
    `Cannot reach the sse-chaos proxy at ${url} (${cause?.code ?? cause?.message ?? message}). ` +
      "Start it with `sse-chaos serve --upstream URL`, or set SSE_CHAOS_URL to where it listens.",
    { cause: error },
  );
}

/**
 * @param {string} url
 * @param {number} status
 */
function notTheProxy(url, status) {
  return new ChaosError(
    "not_sse_chaos",
    `The server at ${url} answered ${status}, but not as the sse-chaos control API does. Set SSE_CHAOS_URL ` +
      "to the proxy rather than the app. If the proxy runs with --control-port, set SSE_CHAOS_CONTROL_URL too.",
    { status },
  );
}

/**
 * @param {string} url
 * @param {number} status
 * @param {string} text
 */
function refusal(url, status, text) {
  const error = isJson(text) ? JSON.parse(text)?.error : undefined;
  if (typeof error?.code !== "string" || !Array.isArray(error.details))
    return notTheProxy(url, status);
  const hint = error.code === "bad_token" ? TOKEN_HINT : "";
  const message = String(error.message).split("\n").map(printable).join("\n");
  return new ChaosError(error.code, `sse-chaos: ${message}${hint}`, {
    status,
    details: error.details,
  });
}

module.exports = { connect };
