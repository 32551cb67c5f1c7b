import { installPackage } from "./package.js";
import { startProxy } from "./proxy.js";

/**
 * Playwright's global set-up: one demo behind one proxy for all workers, unless SSE_CHAOS_URL names
 * one.
 */
export default async function setup() {
  installPackage();
  if (process.env.SSE_CHAOS_URL) return;
  const proxy = await startProxy("demo");
  process.env.SSE_CHAOS_URL = proxy.url;
  return proxy.stop;
}
