import { EventSource } from "eventsource";

// It reconnects after every end, until the 204 that says that nothing is left.
const source = new EventSource(process.argv[2]);
const alive = setInterval(() => {}, 1000); // its own wait to reconnect would let Node exit
source.onmessage = ({ data }) => console.log(JSON.stringify(data));
source.onerror = ({ code }) => {
  if (source.readyState !== source.CLOSED) return;
  clearInterval(alive);
  process.exitCode = code === 204 ? 0 : 1;
};
