// Usage: node chromium.mjs BROWSER
// Keeps one browser running for a whole check, and prints its URL and version. A request for
// /?STREAM_URL is answered with what an EventSource in its page got. It stops when stdin closes.
import { once } from "node:events";
import http from "node:http";

import puppeteer from "puppeteer-core";

// It reconnects after every end, until the 204 that says that nothing is left.
function read(url) {
  const source = new globalThis.EventSource(url);
  let text = "";
  source.onmessage = ({ data }) => (text += `${JSON.stringify(data)}\n`);
  return new Promise((resolve) => {
    source.onerror = () => source.readyState === source.CLOSED && resolve(text);
  });
}

const browser = await puppeteer.launch({
  executablePath: process.argv[2],
  args: [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  ],
});
const page = await browser.newPage();
const server = http.createServer(async (request, response) => {
  const url = request.url.split("?")[1];
  response.setHeader("Content-Type", url ? "text/plain" : "text/html");
  response.end(url ? await page.evaluate(read, url) : "");
});
await once(server.listen(0, "127.0.0.1"), "listening");
const own = `http://127.0.0.1:${server.address().port}/`;
await page.goto(own);
console.log(own, (await browser.version()).split("/")[1]);

await once(process.stdin.resume(), "end");
await browser.close();
process.exit();
