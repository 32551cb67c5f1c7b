"use strict";
// Tags a page or context that already exists, by sending User-Agent as an extra header. An override
// through the DevTools protocol would be Chromium's alone, and misses workers.

const { withTag } = require("../tag");

/** @import { BrowserContext, Page } from "@playwright/test" */
/** @typedef {Record<string, string>} Headers */

/**
 * `setExtraHTTPHeaders` replaces the whole set, so until untagged, the test's own calls of it get
 * the tag added.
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

module.exports = { tagByHeader };
