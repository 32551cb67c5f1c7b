"use strict";
// During a hunt the proxy adds its observer to the HTML that passes it. This is for the other pages.

/** The observer's script, or undefined outside a hunt. It does no harm to add it twice. */
async function observerScript() {
  const url = process.env.SSE_CHAOS_OBSERVER;
  return url ? (await fetch(url)).text() : undefined;
}

module.exports = { observerScript };
