// Usage: node eventsource-parser.mjs MODULE URL [WHAT_FOLLOWS_EACH_EVENT]
const [module, url, end] = process.argv.slice(2);
const { EventSourceParserStream } = await import(`${module}/stream`);

const { body } = await fetch(url);
const events = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
for await (const { data } of events) process.stdout.write(end ? data + end : `${JSON.stringify(data)}\n`);
