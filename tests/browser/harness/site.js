import { once } from "node:events";
import http from "node:http";
import { Readable } from "node:stream";

const WORKER = `
  onmessage = async ({ data: url }) => postMessage(await (await fetch(url)).text());
  postMessage("ready");
`;

// It fetches in its first line, which is the hardest moment to have tagged it by.
const SHARED_WORKER = `
  const first = fetch(self.name).then((response) => response.text());
  onconnect = async ({ ports: [port] }) => port.postMessage([await first, await (await fetch(self.name)).text()]);
`;
const SERVICE_WORKER = `
  onactivate = (event) => event.waitUntil(clients.claim());
  onfetch = (event) => event.respondWith(fetch(event.request.url));
`;
export const SCRIPTS = {
  "/worker.js": WORKER,
  "/shared-worker.js": SHARED_WORKER,
  "/service-worker.js": SERVICE_WORKER,
};

/**
 * An app on another host than the proxy. `/strict` has a tight Content-Security-Policy, `/headers`
 * echoes the request's, and `/ask` is a backend that passes its query, and nothing else, on to the
 * demo at `api`.
 */
export async function startSite(api) {
  const server = http.createServer(async (request, response) => {
    const { pathname, search } = new URL(request.url, "http://site");
    const reply = (type, headers) => response.writeHead(200, { "content-type": type, ...headers });
    if (pathname === "/ask") {
      const answer = await fetch(`${api}/chat/stream${search}`);
      Readable.fromWeb(answer.body).pipe(reply("text/event-stream"));
    } else if (pathname === "/headers") {
      reply("application/json").end(JSON.stringify(request.headers));
    } else if (pathname in SCRIPTS) {
      reply("text/javascript").end(SCRIPTS[pathname]);
    } else {
      const policy =
        pathname === "/strict" ? { "content-security-policy": "default-src 'self'" } : {};
      reply("text/html", policy).end("<!doctype html><title>site</title>");
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://localhost:${server.address().port}`,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/**
 * A stream of three events at /letters that only a tagged request can reach, less its Nth event.
 */
export const lettersWithout = (onNth) => ({
  fixtures: [{ urlPattern: "/letters", events: ["a", "b", "c"].map((data) => ({ data })) }],
  rules: [{ fault: "drop", urlPattern: "/letters", onNth }],
});

export const lettersIn = (body) =>
  Array.from(body.matchAll(/^data: (.)$/gm), (match) => match[1]).join("");

// The rest run in a page.

export const readInPage = async (url) => (await fetch(url)).text();

export const startWorker = () =>
  new Promise((resolve) => {
    window.worker = new Worker("/worker.js");
    window.worker.onmessage = () => resolve(true);
  });

export const readInWorker = (url) =>
  new Promise((resolve) => {
    window.worker.onmessage = ({ data }) => resolve(data);
    window.worker.postMessage(url);
  });

/** Gives what the worker read as it started, and what it reads now. */
export const readInSharedWorker = (url) =>
  new Promise((resolve) => {
    window.sharedWorker = new SharedWorker("/shared-worker.js", { name: url });
    window.sharedWorker.port.onmessage = ({ data }) => resolve(data);
  });

/** From then on, the service worker makes each of the page's requests in its place. */
export const startServiceWorker = async () => {
  const claimed = new Promise((resolve) => (navigator.serviceWorker.oncontrollerchange = resolve));
  await navigator.serviceWorker.register("/service-worker.js");
  await claimed;
};
