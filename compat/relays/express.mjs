import compression from "compression";
import express from "express";
import OpenAI from "openai";

const [port, flushes] = process.argv.slice(2);
const openai = new OpenAI({ baseURL: `${process.env.SSE_CHAOS_URL}/v1`, apiKey: "none" });

async function chat(request, response) {
  const left = new AbortController();
  response.on("close", () => left.abort());
  const asked = { model: "gpt-4o-mini", messages: request.body.messages, stream: true };
  const stream = await openai.chat.completions.create(asked, { signal: left.signal });
  response.type("text/event-stream");
  for await (const chunk of stream) {
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    if (flushes) response.flush();
  }
  response.end("data: [DONE]\n\n");
}

express().use(compression(), express.json()).post("/v1/chat/completions", chat).listen(Number(port), "127.0.0.1");
