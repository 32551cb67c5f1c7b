// Streams that between them meet every fault, for the inspector's tests and its picture.

const WORDS =
  "A stream can fail in many ways , and the café’s menu is only the first thing to arrive broken : words go missing , come twice , swap places or stop short .";

const tokens = WORDS.split(" ").map((word, place) => ({ event: "token", id: place + 1, data: { text: ` ${word}` } }));
const chat = { urlPattern: "/chat/stream" };
const retry = { ...chat, attempt: 2 };

export const PROFILE = {
  seed: 42,
  fixtures: [
    { urlPattern: "/jobs/", intervalMs: 40, events: tokens.slice(0, 3), end: "open" },
    { ...chat, attempt: 1, intervalMs: 60, events: tokens.slice(0, 6) },
    { ...chat, intervalMs: 70, events: [...tokens, { event: "done", data: {} }] },
  ],
  rules: [
    { fault: "close", ...chat, attempt: 1, onNth: 3, end: "abort" },
    { fault: "hang", ...retry, ms: 200 },
    { fault: "headers", ...retry, requestHeaders: { "Last-Event-ID": null } },
    { fault: "replay", ...retry, last: 1 },
    { fault: "drop", ...retry, onNth: 3 },
    { fault: "delay", ...retry, onNth: [5, 6], delayMs: 130 },
    { fault: "corrupt", ...retry, onNth: 9, strategy: "invalid-utf8" },
    { fault: "split", ...retry, dataContains: "café", at: ["utf8"], gapMs: 22 },
    { fault: "duplicate", ...retry, onNth: 13 },
    { fault: "reorder", ...retry, onNth: 15, by: 2 },
    { fault: "stall", ...retry, onNth: 19, ms: 170 },
    { fault: "reframe", ...retry, onNth: 23, newline: "crlf" },
    { fault: "inject", ...retry, onNth: 24, when: "instead", send: [{ event: "ping", data: "{}" }] },
    { fault: "coalesce", ...retry, onNth: [26, 27, 28], count: 3 },
    { fault: "truncate", ...retry, onNth: 30, end: "none" },
    { fault: "error", ...retry, onNth: 32, end: "reset" },
    { fault: "respond", urlPattern: "/jobs/7", status: 503 },
    { fault: "refuse", urlPattern: "/jobs/8" },
    { fault: "cut", urlPattern: "/jobs/5", afterBytes: 70 },
    { fault: "compress", urlPattern: "/jobs/6" },
    { fault: "close", urlPattern: "/jobs/6", idleMs: 150, end: "disconnect" },
    { name: "misspelt", fault: "drop", eventType: "tokn" },
  ],
};

/**
 * Sets the profile and makes the requests. The last is the stream with most of the faults.
 * Every wait is `slower` times as long, which keeps a busy machine's jitter out of a picture.
 */
export async function playShowcase(url, scope, slower = 1) {
  const body = JSON.stringify(PROFILE, (key, value) => (/^ms$|Ms$/.test(key) ? value * slower : value));
  const answer = await fetch(`${url}/__chaos/profile?scope=${scope}`, { method: "PUT", body });
  if (!answer.ok) throw new Error(await answer.text());
  const jobs = [5, 6, 7, 8].map((job) => `/jobs/${job}`);
  for (const path of [...jobs, "/chat/stream?prompt=hello", "/chat/stream?prompt=hello"]) {
    // All but one are meant to break.
    await fetch(url + path, { headers: { "X-Chaos-Scope": scope } })
      .then((response) => response.arrayBuffer())
      .catch(() => {});
  }
}

/** Fills the scope with 100 rules, most of which never match, and 100 streams that each meet a fault. */
export async function playCrowd(url, scope) {
  const idle = Array.from({ length: 98 }, (_, n) => ({ fault: "delay", delayMs: 1, eventType: `unsent-${n}` }));
  const rules = [{ name: "lose-a-token", fault: "drop", onNth: 2 }, { fault: "duplicate", everyNth: 5 }, ...idle];
  const body = JSON.stringify({ seed: 1, rules, fixtures: [{ urlPattern: "/chat", events: tokens }] });
  const answer = await fetch(`${url}/__chaos/profile?scope=${scope}`, { method: "PUT", body });
  if (!answer.ok) throw new Error(await answer.text());
  for (let n = 1; n <= 100; n++)
    await (await fetch(`${url}/chat/stream?prompt=question+${n}`, { headers: { "X-Chaos-Scope": scope } })).text();
}
