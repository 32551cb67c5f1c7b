// Usage: node read-with-ai.mjs BASE_URL READER...
// Reads streams with Vercel's `ai`, and prints what each reader got, as JSON.
import process from "node:process";

import { DefaultChatTransport, readUIMessageStream, streamText, tool } from "ai";
import { z } from "zod";

import { models } from "./ai-models.mjs";

async function readModel(model, got) {
  const { fullStream } = streamText({
    model,
    prompt: "Weather?",
    tools: { weather: tool({ inputSchema: z.object({ city: z.string() }) }) },
    maxRetries: 0,
    onError() {}, // errors are also parts of the stream
  });
  for await (const part of fullStream) {
    if (part.type === "reasoning-delta") got.reasoning += part.text;
    if (part.type === "text-delta") got.text += part.text;
    if (part.type === "tool-call") got.calls.push([part.toolName, part.input]);
    if (part.type === "error") throw part.error;
  }
}

async function readUiMessage(url, got) {
  const transport = new DefaultChatTransport({ api: `${url}/api/chat` });
  const stream = await transport.sendMessages({ chatId: "1", messages: [], trigger: "submit-message" });
  const onError = (error) => (got.error = error.message);
  for await (const { parts } of readUIMessageStream({ stream, onError })) {
    got.reasoning = parts.find((part) => part.type === "reasoning")?.text ?? "";
    got.text = parts.find((part) => part.type === "text")?.text ?? "";
    got.calls = parts
      .filter((part) => part.state === "input-available")
      .map((part) => [part.type.replace("tool-", ""), part.input]);
  }
}

globalThis.AI_SDK_LOG_WARNINGS = false;
const [url, ...readers] = process.argv.slice(2);
const results = {};
for (const reader of readers) {
  const got = (results[reader] = { reasoning: "", text: "", calls: [], error: null });
  try {
    await (reader === "ai-sdk" ? readUiMessage(url, got) : readModel(models[reader](url), got));
  } catch (error) {
    got.error = error.message ?? error.error.message;
  }
}
process.stdout.write(JSON.stringify(results));
