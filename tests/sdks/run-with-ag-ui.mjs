// Usage: node run-with-ag-ui.mjs BASE_URL...
// Runs a tool loop with AG-UI's own client at each URL, and prints what came of them, as JSON.
import process from "node:process";

import { HttpAgent } from "@ag-ui/client";

const results = [];
for (const url of process.argv.slice(2)) {
  const agent = new HttpAgent({ url: `${url}/agent` });
  const got = { ran: [], errors: [] };
  const onRunErrorEvent = ({ event }) => void got.errors.push(event.message);
  agent.addMessage({ id: "1", role: "user", content: "Book the warmer city." });
  let calls;
  do {
    const { newMessages } = await agent.runAgent({}, { onRunErrorEvent });
    got.text = newMessages.at(-1).content;
    calls = newMessages.flatMap((message) => message.toolCalls ?? []);
    for (const { id, function: call } of calls) {
      got.ran.push(`${call.name} ${JSON.parse(call.arguments).city}`);
      agent.addMessage({ id: `result-${id}`, role: "tool", toolCallId: id, content: "ok" });
    }
  } while (calls.length);
  results.push(got);
}
process.stdout.write(JSON.stringify(results));
