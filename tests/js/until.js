import { setTimeout } from "node:timers/promises";

/** Resolves once `condition` holds. */
export async function until(condition, timeoutMs = 30_000) {
  const deadline = Date.now() + timeoutMs;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`Still false after ${timeoutMs} ms: ${condition}`);
    await setTimeout(20);
  }
}
