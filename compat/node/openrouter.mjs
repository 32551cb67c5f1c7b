import { OpenRouter } from "@openrouter/sdk";

const client = new OpenRouter({ serverURL: process.argv[2], apiKey: "dummy", timeoutMs: 10_000 });
const messages = [{ role: "user", content: "Hi" }];
for await (const chunk of await client.chat.send({ chatRequest: { model: "any", messages, stream: true } })) {
  if (chunk.error) throw new Error(chunk.error.message);
  process.stdout.write(chunk.choices[0]?.delta.content ?? "");
}
