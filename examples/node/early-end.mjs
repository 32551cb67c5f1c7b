import { createClient } from "sse-chaos";

const scope = createClient().newScope("early end");
await scope.inject({ rules: [{ fault: "close", eventType: "token", onNth: 3 }] });

const response = await fetch(`${await scope.origin()}/chat/stream`);
console.log(await response.text());
console.log(await scope.log());
await scope.assertApplied();
await scope.reset();
