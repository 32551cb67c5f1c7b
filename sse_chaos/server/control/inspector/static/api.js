// Calls the control API, which is wherever this page is, about the scope in the page's address.

import { parameter } from "./address.js";
import { byId, field, setText } from "./dom.js";
import { keepSpelling } from "./words.js";

/** @import { Mistake, ProfileReport } from "./types" */

const TOKEN_KEY = "sse-chaos-token";
const PATIENCE_MS = 30_000;

export class ApiError extends Error {
  /** @param {{ code: string, message: string, details?: Mistake[] }} error */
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

export const currentScope = () => parameter("scope") || "default";

/** Storage throws where the browser is set to block it. The token then lasts until a reload. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
}

let token = storage()?.getItem(TOKEN_KEY);

/** Asks for the proxy's --token. If it is wrong, the next call fails as the last did. */
export async function askForToken() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("token-dialog"));
  setText("token-problem", token ? "The proxy refused that token." : "");
  field("token").value = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  token = field("token").value.trim();
  storage()?.setItem(TOKEN_KEY, token);
}

/** @type {(method: string, path: string, query?: Record<string, string>, body?: string) => Promise<Response>} */
export async function call(method, path, query, body) {
  // A header holds bytes, one to a character.
  const bearer = token && `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  const response = await fetch(`${path}?${new URLSearchParams({ scope: currentScope(), ...query })}`, {
    method,
    headers: bearer ? { Authorization: bearer } : {},
    body,
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new ApiError({ code: "unreachable", message: "the proxy does not answer" });
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => null);
  throw new ApiError(failure?.error ?? { code: "http", message: `the control API answered ${response.status}` });
}

/** @type {(path: string, query?: Record<string, string>) => Promise<any>} */
export const get = async (path, query) => (await call("GET", path, query)).json();

/** @type {(response: Response) => Promise<ProfileReport>} with its numbers exact */
export const profileIn = async (response) => JSON.parse(await response.text(), keepSpelling);
