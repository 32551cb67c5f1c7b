import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic({ baseURL: process.argv[2], apiKey: "dummy", authToken: null });
const messages = [{ role: "user", content: "Hi" }];
for await (const event of await client.messages.create({ model: "any", max_tokens: 99, messages, stream: true })) {
  if (event.delta?.type === "text_delta") process.stdout.write(event.delta.text);
}
