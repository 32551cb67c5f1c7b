"use strict";
// During a hunt the proxy adds its observer to the HTML that passes it. This adds it to the other
// pages, and keeps any page open until the hunt has judged it.

/**
 * It does nothing outside a hunt, and no harm if the page has the observer already.
 * @param {(script: string) => Promise<unknown>} preload Has each later document run the script first.
 * @param {(script: string) => Promise<unknown>} evaluate Awaits an expression in the present one.
 * @returns {Promise<() => Promise<unknown>>} What to await before the page closes.
 */
async function observe(preload, evaluate) {
  const url = process.env.SSE_CHAOS_OBSERVER;
  if (!url) return async () => {};
  const script = await (await fetch(url)).text();
  // It fails for a document that is gone, which needs neither the observer nor the wait.
  const inPage = (/** @type {string} */ expression) => evaluate(expression).catch(() => {});
  await preload(script);
  await inPage(script);
  return () => inPage('globalThis[Symbol.for("sse-chaos")]?.settled');
}

module.exports = { observe };
