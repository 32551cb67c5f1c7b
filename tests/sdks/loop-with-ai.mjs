// Usage: node loop-with-ai.mjs '[[READER, BASE_URL, STREAMS], ...]'
// Runs a tool loop with Vercel's `ai` for each, and prints what came of them, as JSON.
import process from "node:process";

import { DefaultChatTransport, generateText, readUIMessageStream, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

import { models } from "./ai-models.mjs";

const PROMPT = "Book the warmer city.";

async function loop(model, streams, got) {
  const noting = (name) =>
    tool({
      inputSchema: z.object({ city: z.string() }),
      execute: async ({ city }) => got.ran.push(`${name} ${city}`),
    });
  const tools = { weather: noting("weather"), book: noting("book") };
  let finished = [];
  const ask = async (messages) => {
    const onStepFinish = (step) => (finished = step.response.messages);
    const options = { model, tools, messages, stopWhen: stepCountIs(5), onStepFinish };
    return streams ? await streamText({ ...options, onError() {} }).text : (await generateText(options)).text;
  };
  const prompt = { role: "user", content: PROMPT };
  got.text = await ask([prompt]).catch(() => {
    got.failures += 1;
    return ask([prompt, ...finished]);
  });
}

// As `useChat` does with tools that run in the page: it sends its message back with their results.
async function loopInPage(url, got) {
  const transport = new DefaultChatTransport({ api: `${url}/api/ui` });
  const prompt = { id: "1", role: "user", parts: [{ type: "text", text: PROMPT }] };
  let message, calls;
  do {
    const messages = message ? [prompt, message] : [prompt];
    const stream = await transport.sendMessages({ chatId: "1", messages, trigger: "submit-message" });
    for await (const latest of readUIMessageStream({ message, stream })) message = latest;
    calls = message.parts.filter((part) => part.state === "input-available");
    for (const call of calls) {
      got.ran.push(`${call.type.replace("tool-", "")} ${call.input.city}`);
      Object.assign(call, { state: "output-available", output: "ok" });
    }
  } while (calls.length);
  got.text = message.parts.at(-1).text;
}

globalThis.AI_SDK_LOG_WARNINGS = false;
const results = [];
for (const [reader, url, streams] of JSON.parse(process.argv[2])) {
  const got = { ran: [], failures: 0 };
  await (reader === "ai-sdk" ? loopInPage(url, got) : loop(models[reader](url), streams, got));
  results.push(got);
}
process.stdout.write(JSON.stringify(results));
