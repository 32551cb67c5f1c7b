import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic({ baseURL: process.argv[2], apiKey: "dummy", authToken: null, timeout: 10_000 });
const stream = client.messages.stream({ model: "any", max_tokens: 99, messages: [{ role: "user", content: "Hi" }] });
stream.on("text", (text) => process.stdout.write(text));
for (const block of (await stream.finalMessage()).content) {
  if (block.type === "tool_use") console.log(block.name, JSON.stringify(block.input));
}
