import Groq from "groq-sdk";

const client = new Groq({ baseURL: process.argv[2], apiKey: "dummy", timeout: 10_000 });
const messages = [{ role: "user", content: "Hi" }];
for await (const chunk of await client.chat.completions.create({ model: "any", messages, stream: true })) {
  process.stdout.write(chunk.choices[0]?.delta.content ?? "");
}
