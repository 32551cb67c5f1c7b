import { Portkey } from "portkey-ai";

const client = new Portkey({ baseURL: process.argv[2], apiKey: "dummy" });
const messages = [{ role: "user", content: "Hi" }];
for await (const chunk of await client.chat.completions.create({ model: "any", messages, stream: true })) {
  process.stdout.write(chunk.choices[0]?.delta.content ?? "");
}
