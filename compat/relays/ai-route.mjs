import { createOpenAI } from "@ai-sdk/openai";
import { pipeUIMessageStreamToResponse, streamText, toUIMessageStream } from "ai";
import express from "express";

const model = createOpenAI({ baseURL: `${process.env.SSE_CHAOS_URL}/v1`, apiKey: "none" }).chat("gpt-4o-mini");

async function chat(request, response) {
  const { stream } = streamText({ model, messages: request.body.messages });
  await pipeUIMessageStreamToResponse({ response, stream: toUIMessageStream({ stream }) });
}

express().use(express.json()).post("/v1/chat/completions", chat).listen(Number(process.argv[2]), "127.0.0.1");
