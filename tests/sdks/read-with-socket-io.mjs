// Serves Socket.IO, reads one answer through the proxy, and prints what each side saw.

import { createServer } from "node:http";
import { Server } from "socket.io";
import { io } from "socket.io-client";

const [url, port] = process.argv.slice(2);
const seen = { client: [], server: [] };
const server = new Server(createServer().listen(Number(port), "127.0.0.1"), { perMessageDeflate: { threshold: 0 }, pingInterval: 20 });
server.on("connection", (socket) =>
  socket.on("ask", (question) => {
    seen.server.push(question);
    for (const text of ["é", "two", "three"]) socket.emit("token", { text });
    socket.emit("done");
  }),
);

const client = io(url, { transports: ["websocket"], reconnection: false });
client.onAny((name, data) => seen.client.push(data?.text ?? name));
client.on("done", () => client.close());
client.emit("ask", "why?");
seen.reason = await new Promise((resolve) => client.on("disconnect", resolve));
console.log(JSON.stringify(seen));
await server.close();
