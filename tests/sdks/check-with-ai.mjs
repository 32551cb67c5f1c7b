// Usage: node check-with-ai.mjs CHUNKS
// Prints those of a JSON list of chunks that the schema of Vercel's UI message stream refuses.
import process from "node:process";

import { uiMessageChunkSchema } from "ai";

const refused = [];
for (const chunk of JSON.parse(process.argv[2])) {
  const { success } = await uiMessageChunkSchema().validate(chunk);
  if (!success) refused.push(chunk);
}
process.stdout.write(JSON.stringify(refused));
