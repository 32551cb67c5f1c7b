"use strict";
// Two gaps in tagging by an extra header, which only the DevTools protocol can close.

const { acrossNavigations } = require("../navigation");
const { withTag } = require("../tag");

/** @import { CDPSession } from "@playwright/test" */

const PROBE_URL = "data:,sse-chaos";

/**
 * Playwright cannot be asked for a page's extra headers, and setting one drops the others. Chromium
 * shows them on a request for a data: URL, which never leaves the page.
 * @param {CDPSession} session
 */
async function extraHeaders(session) {
  /** @type {Record<string, string> | undefined} */
  let seen;
  session.on("Network.requestWillBeSent", ({ request }) => {
    if (request.url === PROBE_URL) seen = request.headers;
  });
  const probe = async () => {
    const { frameTree } = await session.send("Page.getFrameTree");
    // The probe runs under its own Content Security Policy, since the page's may forbid data: URLs.
    const world = { frameId: frameTree.frame.id, contentSecurityPolicy: "connect-src data:" };
    const { executionContextId: contextId } = await session.send("Page.createIsolatedWorld", world);
    await session.send("Runtime.evaluate", {
      expression: `fetch("${PROBE_URL}")`,
      contextId,
      awaitPromise: true,
    });
    if (!seen) throw new Error("The probe was not sent.");
    return seen;
  };
  await session.send("Network.enable");
  // A Chromium that ignores the world's policy may block the probe; the page can be tagged all the
  // same.
  const headers = await acrossNavigations(probe).catch(() => ({}));
  await session.send("Network.disable");
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !/^(referer|user-agent|sec-.*)$/i.test(name)),
  );
}

/**
 * On a navigation, a context's `userAgent` wins over the extra header. Lasts until the session is
 * detached.
 * @param {CDPSession} session
 * @param {string} scopeId
 */
async function tagNavigations(session, scopeId) {
  session.on("Fetch.requestPaused", ({ requestId, request }) => {
    const headers = Object.entries(request.headers).map(([name, value]) => ({
      name,
      value: name.toLowerCase() === "user-agent" ? withTag(value, scopeId) : value,
    }));
    // It fails only for a navigation that was cancelled meanwhile.
    session.send("Fetch.continueRequest", { requestId, headers }).catch(() => {});
  });
  await session.send("Fetch.enable", { patterns: [{ resourceType: "Document" }] });
}

module.exports = { extraHeaders, tagNavigations };
