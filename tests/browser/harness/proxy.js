import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "./package.js";

const IN_VENV = path.join(ROOT, ".venv/bin/sse-chaos");
export const SSE_CHAOS = fs.existsSync(IN_VENV) ? IN_VENV : "sse-chaos";

export async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts `sse-chaos COMMAND --port 0 FLAGS` and resolves, once it is ready, to `{ url, stop }`. */
export async function startProxy(command = "demo", ...flags) {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !name.startsWith("SSE_CHAOS_")),
  );
  const child = spawn(SSE_CHAOS, [command, "--port", "0", ...flags], {
    env,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr = (stderr + chunk).slice(-4000)));
  const terminate = () => child.kill();
  process.once("exit", terminate);
  const closed = once(child, "close").finally(() => process.off("exit", terminate));

  const [line] = await Promise.race([
    once(createInterface(child.stdout), "line"),
    closed.then(([code]) =>
      Promise.reject(new Error(`sse-chaos ${command} exited with ${code}:\n${stderr}`)),
    ),
  ]);
  return {
    url: line.split(/\s/)[0].replace(/\/$/, ""),
    async stop() {
      terminate();
      await closed;
    },
  };
}
