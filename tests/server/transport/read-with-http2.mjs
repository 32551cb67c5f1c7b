// Reads each path on one HTTP/2 connection, and prints how each stream ended.
import { connect } from "node:http2";

const [origin, ...paths] = process.argv.slice(2);
const session = connect(origin);
const read = (path) =>
  new Promise((resolve) => {
    let body = "";
    const stream = session.request({ ":path": path });
    stream.on("data", (data) => (body += data));
    stream.on("error", () => {});
    stream.on("close", () => resolve({ body, code: stream.rstCode }));
  });
const reads = paths.map(read);
await Promise.race(reads);
session.close(); // sends a GOAWAY while the other streams are open
console.log(JSON.stringify(await Promise.all(reads)));
