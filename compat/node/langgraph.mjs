import { Client } from "@langchain/langgraph-sdk";

const client = new Client({ apiUrl: process.argv[2], apiKey: null, timeoutMs: 10_000 });
const run = client.runs.stream("thread-1", "agent", { input: {}, streamMode: "messages-tuple" });
for await (const { event, data } of run) {
  if (event === "error") throw new Error(data.message);
  if (event === "messages") process.stdout.write(data[0].content);
}
