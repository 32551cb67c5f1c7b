import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.argv[2], apiKey: "dummy", timeout: 10_000 });
const stream = client.chat.completions.stream({ model: "any", messages: [{ role: "user", content: "Hi" }] });
stream.on("content", (text) => process.stdout.write(text));
const { tool_calls: calls } = await stream.finalMessage();
for (const { function: call } of calls ?? []) console.log(call.name, call.arguments);
