"use strict";
// Tags a page or context that already exists, by sending User-Agent as an extra header. An override through
// the DevTools protocol would be Chromium's alone, and misses workers.

const { withTag } = require("../tag");

/** @import { BrowserContext, Page } from "@playwright/test" */
/** @typedef {Record<string, string>} Headers */

/**
 * `setExtraHTTPHeaders` replaces the whole set, so until untagged, the test's own calls of it get the tag added.
 * @param {Page | BrowserContext} target
 * @param {string} scopeId
 * @param {string} userAgent
 * @param {Headers} headers The extra headers that the target sends now.
 * @returns {Promise<() => Promise<void>>} How to untag it.
 */
async function tagByHeader(target, scopeId, userAgent, headers) {
  const set = target.setExtraHTTPHeaders.bind(target);
  let own = headers;
  target.setExtraHTTPHeaders = (next) => {
    own = next;
    const name = Object.keys(own).find((key) => key.toLowerCase() === "user-agent") ?? "User-Agent";
    return set({ ...own, [name]: withTag(own[name] ?? userAgent, scopeId) });
  };
  await target.setExtraHTTPHeaders(own);
  return () => {
    target.setExtraHTTPHeaders = set;
    return set(own);
  };
}

/**
 * Playwright cannot be asked for a page's extra headers, but Chromium shows them on a request for a data: URL,
 * which never leaves the page. Other browsers give none.
 * @param {Page} page
 * @returns {Promise<Headers>}
 */
async function extraHeaders(page) {
  const session = await page.context().newCDPSession(page).catch(() => undefined);
  if (!session) return {};
  const url = "data:,sse-chaos";
  /** @type {Headers} */
  let seen = {};
  session.on("Network.requestWillBeSent", ({ request }) => {
    if (request.url === url) seen = request.headers;
  });
  try {
    await session.send("Network.enable");
    const { frameTree } = await session.send("Page.getFrameTree");
    // A world with its own policy, since the page's may forbid data: URLs.
    const world = { frameId: frameTree.frame.id, contentSecurityPolicy: "connect-src data:" };
    const { executionContextId: contextId } = await session.send("Page.createIsolatedWorld", world);
    await session.send("Runtime.evaluate", { expression: `fetch("${url}")`, contextId, awaitPromise: true });
  } finally {
    await session.detach();
  }
  return Object.fromEntries(Object.entries(seen).filter(([name]) => !/^(referer|user-agent|sec-.*)$/i.test(name)));
}

module.exports = { tagByHeader, extraHeaders };
