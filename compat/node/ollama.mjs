import { Ollama } from "ollama";

const client = new Ollama({ host: process.argv[2] });
const messages = [{ role: "user", content: "Hi" }];
for await (const { message } of await client.chat({ model: "any", messages, stream: true })) {
  process.stdout.write(message.content);
  for (const { function: call } of message.tool_calls ?? []) console.log(call.name, JSON.stringify(call.arguments));
}
