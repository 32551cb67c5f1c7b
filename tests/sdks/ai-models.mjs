// A model of Vercel's `ai` for each provider, given the proxy's URL.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { createXai } from "@ai-sdk/xai";

const at = (baseURL) => ({ baseURL, apiKey: "dummy" });

export const models = {
  "openai-chat": (url) => createOpenAI(at(`${url}/v1`)).chat("any"),
  "openai-responses": (url) => createOpenAI(at(`${url}/v1`)).responses("any"),
  anthropic: (url) => createAnthropic(at(`${url}/v1`))("any"),
  gemini: (url) => createGoogleGenerativeAI(at(`${url}/v1beta`))("any"),
  "gemini-interactions": (url) => createGoogleGenerativeAI(at(`${url}/v1beta`)).interactions("any"),
  "xai-chat": (url) => createXai(at(`${url}/xai/v1`)).chat("any"),
  "xai-responses": (url) => createXai(at(`${url}/xai/v1`)).responses("any"),
};
