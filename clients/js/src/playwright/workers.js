"use strict";
// Tags workers. Shared workers and service workers belong to no page, so a page's extra headers miss
// them, and they may ignore their context's User-Agent too. Only Chromium can be told.

const { setTimeout } = require("node:timers/promises");

/** @import { BrowserContext, CDPSession } from "@playwright/test" */

/** A running worker confirms at once. One that is stopped or busy takes the tag when it next runs. */
const CONFIRM_MS = 1000;

/**
 * Gives the context's workers this User-Agent, both those that run and those that start later.
 * @param {BrowserContext} context
 * @param {string} userAgent
 * @returns {Promise<() => Promise<void>>} How to undo it.
 */
async function tagWorkers(context, userAgent) {
  const browser = context.browser();
  if (browser?.browserType().name() !== "chromium") return async () => {};
  const session = await browser.newBrowserCDPSession();
  /** @type {Set<string>} */
  const workerIds = new Set();
  /** @type {Promise<unknown>[]} */
  const tagging = [];
  let watching = false;

  // An override may reach a new worker after its first `fetch`, so its requests are intercepted
  // instead. That in turn misses a worker that is already running.
  session.on("Target.targetCreated", ({ targetInfo: { targetId, browserContextId } }) => {
    const isNew = watching;
    const tag = async () => {
      if (browserContextId !== (await idOf(context))) return;
      if (!isNew) {
        const { sessionId } = await session.send("Target.attachToTarget", { targetId });
        return overrideUserAgent(session, sessionId, userAgent);
      }
      workerIds.add(targetId);
      await session.send("Fetch.enable", { patterns: [{ urlPattern: "*" }] });
    };
    // It fails for a worker that has ended meanwhile.
    tagging.push(tag().catch(() => {}));
  });
  session.on("Fetch.requestPaused", async ({ requestId, frameId, request }) => {
    await Promise.all(tagging);
    const headers = workerIds.has(frameId) ? withUserAgent(request.headers, userAgent) : undefined;
    await session.send("Fetch.continueRequest", { requestId, headers }).catch(() => {});
  });
  // Pausing each worker's script lets the handler above learn of the worker before it runs.
  await session.send("Fetch.enable", { patterns: [{ resourceType: "Other" }] });
  await session.send("Target.setDiscoverTargets", {
    discover: true,
    filter: [{ type: "shared_worker" }, { type: "service_worker" }],
  });
  watching = true;
  await Promise.all(tagging);
  // It fails if it was undone before, or the browser has closed.
  return () => session.detach().catch(() => {});
}

/**
 * Gives a page's Web Workers this User-Agent, since Playwright 1.40 sends them no extra headers.
 * Lasts until the session is detached.
 * @param {CDPSession} session The page's.
 * @param {string} userAgent
 */
async function tagWebWorkers(session, userAgent) {
  /** @type {Promise<unknown>[]} */
  const tagging = [];
  session.on("Target.attachedToTarget", ({ sessionId }) => {
    // It fails for a worker that has ended meanwhile.
    tagging.push(overrideUserAgent(session, sessionId, userAgent).catch(() => {}));
  });
  await session.send("Target.setAutoAttach", {
    autoAttach: true,
    waitForDebuggerOnStart: true,
    filter: [{ type: "worker" }],
  });
  await Promise.all(tagging);
}

/**
 * @param {Record<string, string>} headers
 * @param {string} userAgent
 */
function withUserAgent(headers, userAgent) {
  const others = Object.entries(headers).filter(([name]) => name.toLowerCase() !== "user-agent");
  return [...others, ["User-Agent", userAgent]].map(([name, value]) => ({ name, value }));
}

/**
 * Playwright cannot address a worker's own session, so the messages go by way of its parent's.
 * @param {CDPSession} session
 * @param {string} sessionId The worker's.
 * @param {string} userAgent
 */
async function overrideUserAgent(session, sessionId, userAgent) {
  const confirmed = replyTo(session, sessionId, 2);
  const commands = [
    { id: 1, method: "Network.enable" },
    { id: 2, method: "Network.setUserAgentOverride", params: { userAgent } },
    { id: 3, method: "Runtime.runIfWaitingForDebugger" },
  ];
  await Promise.all(
    commands.map((command) =>
      session.send("Target.sendMessageToTarget", { sessionId, message: JSON.stringify(command) }),
    ),
  );
  await Promise.race([confirmed, setTimeout(CONFIRM_MS, undefined, { ref: false })]);
}

/**
 * Playwright does not expose a context's id, so Chromium is asked for it through one of its pages.
 * @param {BrowserContext} context
 */
async function idOf(context) {
  const [page] = context.pages();
  if (!page) return null;
  const session = await context.newCDPSession(page);
  const { targetInfo } = await session.send("Target.getTargetInfo");
  // Not awaited, since detaching waits for a page that is busy or navigating.
  session.detach().catch(() => {});
  return targetInfo.browserContextId;
}

/**
 * @param {CDPSession} session
 * @param {string} workerSessionId
 * @param {number} id
 */
function replyTo(session, workerSessionId, id) {
  return new Promise((resolve) => {
    /** @param {{ sessionId: string, message: string }} event */
    const listener = ({ sessionId, message }) => {
      if (sessionId !== workerSessionId || JSON.parse(message).id !== id) return;
      session.off("Target.receivedMessageFromTarget", listener);
      resolve(undefined);
    };
    session.on("Target.receivedMessageFromTarget", listener);
  });
}

module.exports = { tagWebWorkers, tagWorkers };
