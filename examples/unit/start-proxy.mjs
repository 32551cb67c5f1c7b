import { startProxy } from "sse-chaos";

export default async function setup() {
  // Under `hunt`, or beside a sidecar, a proxy is already running.
  if (process.env.SSE_CHAOS_URL) return;
  // For your own server, write { upstream: "http://localhost:3000" }.
  const proxy = await startProxy({ demo: true });
  process.env.SSE_CHAOS_URL = proxy.url;
}
