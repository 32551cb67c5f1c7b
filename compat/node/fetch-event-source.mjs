import library from "@microsoft/fetch-event-source";

// It is made for a page, and uses this much of one.
globalThis.window = globalThis;
globalThis.document = new EventTarget();

await library.fetchEventSource(process.argv[2], {
  onmessage: ({ data }) => process.stdout.write(`${data}\n`),
});
