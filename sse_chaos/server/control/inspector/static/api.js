// Calls the control API, which is wherever this page is.

/** @import { Detail, Problem, ProfileReport, Side } from "./types" */

const TOKEN_KEY = "sse-chaos-token";
const PATIENCE_MS = 30_000;

export class ApiError extends Error {
  /** @param {{ code: string, message: string, details?: Problem[] }} error */
  constructor({ code, message, details }) {
    super(message);
    this.code = code;
    this.details = details ?? [];
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : "");

/**
 * A reviver for `JSON.parse`. A number that JavaScript would spell otherwise, such as a 64-bit id or
 * `1.0`, becomes a value that `JSON.stringify` writes as it came.
 * @type {(key: string, value: unknown, context?: { source: string }) => unknown}
 */
export const keepSpelling = (_, value, context) =>
  typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value;

/** Storage throws where the browser is set to block it. The token then lasts until a reload. */
function storedToken() {
  try {
    return sessionStorage.getItem(TOKEN_KEY);
  } catch {
    return null;
  }
}

export class Api {
  token = storedToken();
  scope = "default";
  /** @type {Map<Side, { of: string, bytes: Uint8Array }>} the latest of each side */
  #kept = new Map();

  /** @param {string} token */
  useToken(token) {
    this.token = token;
    try {
      sessionStorage.setItem(TOKEN_KEY, token);
    } catch {
      // See storedToken.
    }
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Record<string, string | number | boolean>} query
   * @param {string} [body]
   */
  async call(method, path, query = {}, body) {
    const search = new URLSearchParams(
      Object.entries({ scope: this.scope, ...query }).map(([key, value]) => [key, String(value)]),
    );
    /** @type {Record<string, string>} */
    const headers = {};
    // A header holds bytes, one to a character.
    if (this.token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(this.token))}`;
    const response = await fetch(`${path}?${search}`, {
      method,
      headers,
      body,
      signal: AbortSignal.timeout(PATIENCE_MS),
    }).catch(() => {
      throw new ApiError({ code: "unreachable", message: "the proxy does not answer" });
    });
    if (response.ok) return response;
    const failure = await response.json().catch(() => null);
    throw new ApiError(failure?.error ?? { code: "http", message: `the control API answered ${response.status}` });
  }

  /** @type {(path: string, query?: Record<string, string | number>) => Promise<any>} */
  async get(path, query) {
    return (await this.call("GET", path, query)).json();
  }

  /**
   * The scope's profile, with its numbers exact.
   * @param {string} [text] a profile to set first. What the editor cannot show stays.
   * @returns {Promise<ProfileReport>}
   */
  async profile(text) {
    const response = await (text === undefined
      ? this.call("GET", "profile")
      : this.call("PUT", "profile", { keepFixtures: true }, text));
    return JSON.parse(await response.text(), keepSpelling);
  }

  /**
   * Fetches both sides of a stream that has ended, for `bytes` to give later.
   * @param {Detail} detail
   */
  async keepBytes(detail) {
    this.#kept.clear();
    await this.bytes(detail, "upstream", 0);
    await this.bytes(detail, "delivered", 0);
  }

  /**
   * One side of a stream, as far as `length` at least.
   * @param {Detail} detail
   * @param {Side} side
   * @param {number} length
   */
  async bytes({ id, startedAt }, side, length) {
    const [of, kept] = [`${this.scope} ${id} ${startedAt}`, this.#kept.get(side)];
    if (kept?.of === of && kept.bytes.length >= length) return kept.bytes;
    const bytes = new Uint8Array(await (await this.call("GET", `requests/${id}/${side}`)).arrayBuffer());
    if (bytes.length < length) throw new ApiError({ code: "gone", message: "The proxy no longer has these bytes." });
    this.#kept.set(side, { of, bytes });
    return bytes;
  }
}
