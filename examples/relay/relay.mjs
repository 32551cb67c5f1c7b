// A relay for OpenAI's Chat Completions that passes `sse-chaos check --server`. It answers in NDJSON.
// It needs `npm install eventsource-parser`.
// Run it with `PROVIDER_URL=https://api.openai.com OPENAI_API_KEY=... node relay.mjs 4000`.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createParser } from "eventsource-parser";

const HEARTBEAT_MS = 10_000;
const SILENCE_MS = 30_000;
const provider = process.env.SSE_CHAOS_URL ?? process.env.PROVIDER_URL;

async function chat(request, response) {
  // One signal ends the provider's request: when the client leaves, or after a long silence.
  const stop = new AbortController();
  const { signal } = stop;
  const silence = setTimeout(() => stop.abort(), SILENCE_MS);
  const heartbeat = setInterval(() => response.headersSent && response.write("\n"), HEARTBEAT_MS);
  response.on("close", () => stop.abort());
  const send = (line) => response.write(`${JSON.stringify(line)}\n`);

  try {
    const { messages } = await json(request);
    const answer = await fetch(`${provider}/v1/chat/completions`, {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
      body: JSON.stringify({ model: "gpt-4o-mini", messages, stream: true }),
      signal,
    });
    // The head waits for the provider's, so that a refusal can keep its status.
    if (answer.status === 429) response.writeHead(429, { "Retry-After": answer.headers.get("Retry-After") ?? "1" });
    if (!answer.ok) throw new Error(`the provider answered ${answer.status}`);
    response.writeHead(200, {
      "Content-Type": "application/x-ndjson",
      "Cache-Control": "no-cache, no-transform",
      "X-Accel-Buffering": "no",
    });

    let reason;
    const parser = createParser({
      onEvent({ data }) {
        const chunk = data === "[DONE]" ? {} : JSON.parse(data);
        if (chunk.error) throw new Error(chunk.error.message);
        const [choice] = chunk.choices ?? [];
        if (choice?.delta.content) send({ text: choice.delta.content });
        reason = choice?.finish_reason ?? reason;
      },
    });
    const decoder = new TextDecoder();
    for await (const bytes of answer.body) {
      silence.refresh();
      parser.feed(decoder.decode(bytes, { stream: true }));
      if (response.writableNeedDrain) await once(response, "drain", { signal });
    }
    // A loop that ends proves nothing: the provider must have said why it stopped.
    if (!reason) throw new Error("the answer was cut");
    send({ done: reason });
  } catch (error) {
    console.error(error.message);
    if (!response.headersSent) response.writeHead(502);
    send({ error: "The provider failed." });
  } finally {
    clearTimeout(silence);
    clearInterval(heartbeat);
    response.end();
  }
}

createServer(chat).listen(Number(process.argv[2]), "127.0.0.1");
