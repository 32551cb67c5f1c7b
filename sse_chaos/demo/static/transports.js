// Two ways to read the stream, with one shape. Each calls `onEvents` as events arrive and then
// `onEnd` once, and calls nothing after `signal` aborts.

import { EventParser } from "./parser.js";

/**
 * @typedef {object} Call
 * @property {URL} url
 * @property {string} prompt
 * @property {number} lastEventId 0 asks for the whole answer
 * @property {import("./switches.js").Bug} bug
 * @property {AbortSignal} signal
 * @property {(events: import("./parser.js").StreamEvent[]) => void} onEvents
 * @property {(problem?: string) => void} onEnd `problem` is given if the end is known to be bad
 */

/** @param {Call} call */
export function overEventSource({ url, prompt, lastEventId, signal, onEvents, onEnd }) {
  const target = new URL(url);
  target.searchParams.set("prompt", prompt);
  if (lastEventId) target.searchParams.set("lastEventId", String(lastEventId));

  const source = new EventSource(target);
  signal.addEventListener("abort", () => source.close());
  for (const type of ["token", "done", "error"]) {
    source.addEventListener(type, (/** @type {Event} */ event) => {
      // The server's `error` event and the browser's own share a name. Only the first has data.
      if (event instanceof MessageEvent) {
        onEvents([{ type, data: event.data, id: event.lastEventId }]);
        return;
      }
      const refused = source.readyState === EventSource.CLOSED;
      source.close(); // the reader decides whether to reconnect
      onEnd(refused ? "The server did not answer with a stream." : undefined);
    });
  }
}

/** @param {Call} call */
export async function overFetch(call) {
  const problem = await readResponse(call).catch(() => "The connection broke.");
  if (!call.signal.aborted) call.onEnd(problem);
}

/**
 * @param {Call} call
 * @returns {Promise<string | undefined>} what is wrong with the response, if anything
 */
async function readResponse({ url, prompt, lastEventId, bug, signal, onEvents }) {
  const headers = new Headers({ Accept: "text/event-stream", "Content-Type": "application/json" });
  if (lastEventId) headers.set("Last-Event-ID", String(lastEventId));
  const body = JSON.stringify({ prompt });
  const response = await fetch(url, { method: "POST", headers, body, signal });
  if (!response.ok) return `The server answered ${response.status}.`;
  if (!response.body || !/^text\/event-stream/i.test(response.headers.get("Content-Type") ?? "")) {
    return "The server did not answer with a stream.";
  }

  const parser = new EventParser(bug);
  const reader = response.body.getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const events = parser.feed(read.value);
    if (events.length > 0 && !signal.aborted) onEvents(events);
  }
  return undefined;
}
