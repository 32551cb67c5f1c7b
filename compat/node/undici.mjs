import { subscribe } from "node:diagnostics_channel";

import { EventSource } from "undici";

// It reconnects after every end, until the 204 that says that nothing is left. Its error has no status.
let status;
subscribe("undici:request:headers", ({ response }) => (status = response.statusCode));
const source = new EventSource(process.argv[2]);
const alive = setInterval(() => {}, 1000); // its own wait to reconnect would let Node exit
source.onmessage = ({ data }) => console.log(JSON.stringify(data));
source.onerror = () => {
  if (source.readyState !== source.CLOSED) return;
  clearInterval(alive);
  process.exitCode = status === 204 ? 0 : 1;
};
