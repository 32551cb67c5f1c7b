// The page's query switches: `transport`, `api` and `bug`.

/**
 * Each bug is one `bug === "name"` test, at the place where real clients go wrong. Those marked
 * `fetchOnly` are mistakes in work that EventSource does for the page.
 */
export const BUGS = {
  "decode-each-chunk": {
    does: "decodes each chunk alone",
    profile: "split-utf8",
    fetchOnly: true,
  },
  "parse-half-record": {
    does: "parses a record before its blank line has arrived",
    profile: "split-records",
    fetchOnly: true,
  },
  "crlf-as-two-lines": {
    does: "takes a CR and an LF in different reads for two line endings",
    profile: "split-crlf",
    fetchOnly: true,
  },
  "lose-tokens-with-done": {
    does: "loses the tokens that arrive in the same read as done",
    profile: "buffering-gateway",
    fetchOnly: true,
  },
  "fail-after-done": {
    does: "lets a network error after done turn success into failure",
    profile: "reset-after-done",
    fetchOnly: true,
  },
  "any-end-is-success": {
    does: "takes any end of the stream for success",
    profile: "early-end",
    fetchOnly: false,
  },
  "ignore-gap": {
    does: "does not notice missing tokens",
    profile: "dropped-events",
    fetchOnly: false,
  },
  "ignore-error-event": {
    does: "ignores an error that the server reports in the stream",
    profile: "overloaded",
    fetchOnly: false,
  },
  "show-replay-twice": {
    does: "shows replayed tokens a second time",
    profile: "replay-on-reconnect",
    fetchOnly: false,
  },
  "lose-text-on-resume": {
    does: "throws away the text so far when it resumes",
    profile: "broken-connection",
    fetchOnly: false,
  },
  "wait-forever": {
    does: "never notices that the stream has gone silent",
    profile: "silent-stall",
    fetchOnly: false,
  },
};

/** @typedef {keyof typeof BUGS | null} Bug */
/** @typedef {{ transport: "eventsource" | "fetch", streamUrl: URL, bug: Bug }} Switches */

/**
 * @param {URL} page
 * @returns {Switches}
 * @throws {Error} with a message for the reader, if a switch cannot be followed
 */
export function readSwitches(page) {
  const bug = readBug(page.searchParams.get("bug"));
  const needsFetch = bug !== null && BUGS[bug].fetchOnly;
  const transport =
    page.searchParams.get("transport")?.toLowerCase() || (needsFetch ? "fetch" : "eventsource");
  if (transport !== "eventsource" && transport !== "fetch") {
    throw new Error(`There is no transport "${transport}". Use eventsource or fetch.`);
  }
  if (needsFetch && transport !== "fetch") {
    throw new Error(`The bug "${bug}" needs transport=fetch.`);
  }
  const api = page.searchParams.get("api");
  return { transport, bug, streamUrl: new URL("chat/stream", api ? readBase(api) : page) };
}

/**
 * @param {string | null} name
 * @returns {Bug}
 */
function readBug(name) {
  if (!name) return null;
  if (Object.hasOwn(BUGS, name)) return /** @type {Bug} */ (name);
  throw new Error(`There is no bug "${name}". Use one of: ${Object.keys(BUGS).join(", ")}.`);
}

/** @param {string} api */
function readBase(api) {
  if (!/^https?:\/\//i.test(api) || !URL.canParse(api)) {
    throw new Error(`api should be an http or https URL, not "${api}".`);
  }
  const base = new URL(api);
  base.pathname = base.pathname.replace(/\/*$/, "/");
  return base;
}
