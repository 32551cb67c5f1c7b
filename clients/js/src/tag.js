"use strict";
// Pages are tagged by User-Agent: unlike another header it forces no preflight, and unlike a cookie
// it crosses origins.

const TAG = /(?:^|\s)sse-chaos\/([A-Za-z0-9._~-]+)/;

/**
 * @param {string} userAgent
 * @param {string} scopeId
 */
function withTag(userAgent, scopeId) {
  return `${userAgent.replace(TAG, "")} sse-chaos/${scopeId}`.trim();
}

/** @param {string | null | undefined} userAgent */
function tagOf(userAgent) {
  return userAgent?.match(TAG)?.[1];
}

module.exports = { withTag, tagOf };
