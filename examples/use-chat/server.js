// Serves the page, and `streamText` over the AI SDK's own mock model, so that no key is needed.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { convertToModelMessages, simulateReadableStream, streamText } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { build } from "vite";

const ANSWER = "Sí, you can delete that folder, but only once the backup has finished.";
const PAGE = '<!doctype html><meta charset="utf-8"><div id="root"></div><script type="module" src="/page.js"></script>';

const input = fileURLToPath(new URL("page.jsx", import.meta.url));
const { output } = await build({ logLevel: "error", build: { write: false, rolldownOptions: { input } } });

const chunks = [
  { type: "text-start", id: "1" },
  ...ANSWER.split(/(?= )/).map((delta) => ({ type: "text-delta", id: "1", delta })),
  { type: "text-end", id: "1" },
  { type: "finish", finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} } },
];
const model = new MockLanguageModelV3({
  doStream: async () => ({ stream: simulateReadableStream({ chunks, chunkDelayInMs: 20 }) }),
});

const server = createServer(async (request, response) => {
  if (request.url === "/api/chat") {
    const messages = await convertToModelMessages((await json(request)).messages);
    streamText({ model, messages }).pipeUIMessageStreamToResponse(response);
  } else if (request.url === "/page.js") {
    response.setHeader("Content-Type", "text/javascript").end(output[0].code);
  } else {
    response.setHeader("Content-Type", "text/html").end(PAGE);
  }
});
server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});
