import { createEventSource } from "eventsource-client";

// It reconnects after every end, until the 204 that says that nothing is left.
createEventSource({ url: process.argv[2], onMessage: ({ data }) => console.log(JSON.stringify(data)) });
