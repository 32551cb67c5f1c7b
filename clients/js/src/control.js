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
 * @typedef {object} Connection
 * @property {string} url The proxy.
 * @property {string} controlUrl
 * @property {string} [token]
 * @property {import("../types").ControlFetch} fetch
 */
/** @typedef {[route: string, query?: object, body?: string]} Call A route is like `GET /log`. */
/** @typedef {ReturnType<typeof connect>} Control */

/**
 * @param {Connection} connection
 * @param {string} [scope] The one that each call is about.
 */
function connect({ controlUrl: url, token, fetch }, scope) {
  /** @type {(call: Call, turns?: number) => Promise<Uint8Array>} */
  const send = async ([route, query, body], turns = TURNS) => {
    const [method, path] = route.split(" ");
    const target = new URL(`${url}/__chaos${path}`);
    for (const [key, value] of Object.entries({ ...query, scope })) {
      if (value != null) target.searchParams.set(key, value);
    }
    /** @type {Record<string, string>} */
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    if (body !== undefined) headers["content-type"] = "application/yaml"; // JSON is YAML too
    const waitMs = Math.ceil(Math.max(0, Number(target.searchParams.get("waitMs")) || 0));
    const signal = AbortSignal.timeout(Math.min(ANSWER_MS + waitMs, 2 ** 31 - 1));

    let response, answer;
    try {
      response = await fetch(target.href, { method, headers, body, signal });
      answer = new Uint8Array(await response.arrayBuffer());
    } catch (error) {
      throw unreachable(url, error);
    }
    if (response.ok) return answer;
    const error = refusal(url, response.status, asJson(answer)?.error);
    if (error.code === "claim_busy" && turns) return send([route, query, body], turns - 1);
    throw error;
  };

  /** @type {(...call: Call) => Promise<any>} */
  const json = async (...call) => {
    const answer = asJson(await send(call));
    // A dev server answers every path with its index page.
    if (!answer) throw notTheProxy(url, 200);
    return answer;
  };

  return {
    json,
    bytes: (/** @type {Call} */ ...call) => send(call),
    text: async (/** @type {Call} */ ...call) => new TextDecoder().decode(await send(call)),
    /** @type {(name: string, query?: object) => Promise<any[]>} For `GET /NAME`, which gives `{ NAME }`. */
    async list(name, query) {
      const items = (await json(`GET /${name}`, query))[name];
      if (!Array.isArray(items)) throw notTheProxy(url, 200);
      return items;
    },
  };
}

/** @param {Uint8Array} bytes */
function asJson(bytes) {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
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
 * @param {import("../types/api").FailureReason} [error]
 */
function refusal(url, status, error) {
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
