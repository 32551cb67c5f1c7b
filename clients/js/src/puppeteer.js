"use strict";

const { setTimeout } = require("node:timers/promises");
const { createAdapter } = require("./adapter");
const { createClient } = require("./client");
const { ChaosError } = require("./error");
const { userAgentIn } = require("./navigation");
const { observe } = require("./observer");
const { withTag } = require("./tag");

/** @import { CDPSession, Page } from "puppeteer-core" */
/** @import { PuppeteerPage } from "../types/puppeteer" */

/** A worker confirms at once, unless it is busy. Then it takes the change when it next runs. */
const CONFIRM_MS = 1000;

/** @type {WeakMap<PuppeteerPage, import("./adapter").Tagged>} */
const forwarded = new WeakMap();

/** @type {import("../types/adapter").Adapter<PuppeteerPage>} */
const { injectChaos, getChaosLog, getChaosSeed, getChaosScope, removeChaos } = createAdapter({
  async tag(page, scopeId) {
    const userAgent = await userAgentIn(page);
    await setUserAgent(page, withTag(userAgent, scopeId));
    return async () => {
      if (!page.isClosed()) await setUserAgent(page, userAgent);
    };
  },
  observe: (page) =>
    observe(
      (script) => /** @type {Page} */ (page).evaluateOnNewDocument(script),
      (script) => page.evaluate(script),
    ),
  whenGone: (page, reset) => page.once("close", reset),
  closers(page) {
    const context = /** @type {Page} */ (page).browserContext();
    return [
      [page, "close"],
      [context, "close"],
      [context.browser(), "close"],
      [context.browser(), "disconnect"],
    ];
  },
  bound: (page) => forwarded.get(page),
});

/**
 * Puppeteer 22 leaves a running Web Worker with the User-Agent that it started with.
 * @param {PuppeteerPage} page
 * @param {string} userAgent
 */
async function setUserAgent(page, userAgent) {
  await page.setUserAgent(userAgent);
  const told = /** @type {Page} */ (page).workers().map(async ({ client }) =>
    Promise.all([
      client.send("Network.enable"),
      client.send("Network.setUserAgentOverride", { userAgent }),
    ]),
  );
  // It fails for a worker that has ended, and in Firefox.
  await Promise.race([Promise.allSettled(told), setTimeout(CONFIRM_MS, undefined, { ref: false })]);
}

/**
 * Chromium keeps a proxy's credentials for a whole context, so each scope needs its own.
 * @type {typeof import("../types/puppeteer").newForwardPage}
 */
const newForwardPage = async (browser, options = {}) => {
  const scope = createClient(options).newScope("page");
  const { server, ...credentials } = await scope.forwardProxy();
  const context = await browser.createBrowserContext({
    proxyServer: server,
    proxyBypassList: ["<-loopback>"],
  });
  try {
    const page = await context.newPage();
    const session = await page.createCDPSession();
    await answerProxyChallenges(/** @type {CDPSession} */ (session), credentials);
    await scope.inject({});
    forwarded.set(page, { proxy: options, scope });
    page.once("close", () => {
      // Closing the context reads any verdict that is still due, so the reset comes second.
      context
        .close()
        .finally(() => scope.reset({ dropAudit: true }))
        .catch(() => {});
    });
    return page;
  } catch (error) {
    await context.close();
    throw error;
  }
};

/**
 * `page.authenticate` will not do: it would give the proxy's token to any site that asks.
 * @param {CDPSession} session
 * @param {{ username: string, password: string }} credentials
 */
async function answerProxyChallenges(session, credentials) {
  // An answer fails only for a request that was cancelled meanwhile.
  session.on("Fetch.requestPaused", ({ requestId }) => {
    session.send("Fetch.continueRequest", { requestId }).catch(() => {});
  });
  session.on("Fetch.authRequired", ({ requestId, authChallenge }) => {
    const authChallengeResponse =
      authChallenge.source === "Proxy"
        ? { response: /** @type {const} */ ("ProvideCredentials"), ...credentials }
        : { response: /** @type {const} */ ("Default") };
    session.send("Fetch.continueWithAuth", { requestId, authChallengeResponse }).catch(() => {});
  });
  await session.send("Fetch.enable", { handleAuthRequests: true });
}

/** @type {typeof import("../types/puppeteer").useChaos} */
const useChaos = async (page, profile, options) => {
  await injectChaos(page, profile, options);
  return () => removeChaos(page);
};

module.exports = {
  injectChaos,
  getChaosLog,
  getChaosSeed,
  getChaosScope,
  removeChaos,
  useChaos,
  newForwardPage,
  ChaosError,
};
