import { parseServerSentEvents } from "parse-sse";

const events = parseServerSentEvents(await fetch(process.argv[2]));
for await (const { data } of events) console.log(JSON.stringify(data));
