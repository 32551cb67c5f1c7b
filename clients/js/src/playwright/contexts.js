"use strict";

const { tagOf, withTag } = require("../tag");
const { tagByHeader } = require("./header");
const { tagWebWorkers, tagWorkers } = require("./workers");

/** @import { Browser, BrowserContext, BrowserContextOptions } from "@playwright/test" */
/** @typedef {Pick<BrowserContextOptions, "userAgent" | "extraHTTPHeaders">} Settings */

/**
 * The contexts that one test makes. The `userAgent` fixture tags most of their requests; this tags
 * the rest, which are those of workers with no page and of contexts with a User-Agent of their own.
 */
class TestContexts {
  #browser;
  #newContext;
  /** @type {Map<BrowserContext, Settings>} The open ones, with what each was made with. */
  #made = new Map();
  /** @type {((context: BrowserContext, settings: Settings) => Promise<void>) | undefined} */
  #tag;
  /** @type {(() => Promise<void>)[]} */
  #undos = [];

  /**
   * Playwright 1.40 has no event for a new context, so `newContext` is wrapped until `stop`.
   * @param {Browser} browser
   */
  constructor(browser) {
    this.#browser = browser;
    this.#newContext = browser.newContext;
    browser.newContext = async (options = {}) => {
      const context = await this.#newContext.call(browser, options);
      this.#made.set(context, options);
      context.once("close", () => this.#made.delete(context));
      await this.#tag?.(context, options);
      return context;
    };
  }

  /** True if a context that was made during the test is still open. */
  get anyOpen() {
    return this.#made.size > 0;
  }

  /**
   * Tags the contexts so far, and each later one.
   * @param {string} scopeId
   * @param {BrowserContext} main The `context` fixture, which Playwright may have reused.
   * @param {Settings & { userAgent: string }} defaults
   */
  async tag(scopeId, main, defaults) {
    const tag = (this.#tag = async (context, settings) => {
      const userAgent = settings.userAgent ?? defaults.userAgent;
      if (tagOf(userAgent) !== scopeId) {
        // The test has chosen another scope for this context.
        if (tagOf(userAgent) && context !== main) return;
        const headers = settings.extraHTTPHeaders ?? defaults.extraHTTPHeaders ?? {};
        await tagByHeader(context, scopeId, userAgent, headers);
        await tagWebWorkersOf(context, withTag(userAgent, scopeId));
      }
      this.#undos.push(await tagWorkers(context, withTag(userAgent, scopeId)));
    });
    for (const [context, settings] of new Map([[main, {}], ...this.#made])) {
      await tag(context, settings);
    }
  }

  async stop() {
    this.#browser.newContext = this.#newContext;
    await Promise.all(this.#undos.map((undo) => undo()));
  }
}

/**
 * @param {BrowserContext} context
 * @param {string} userAgent
 */
async function tagWebWorkersOf(context, userAgent) {
  /** @param {import("@playwright/test").Page} page */
  const tag = (page) =>
    context
      .newCDPSession(page)
      .then((session) => tagWebWorkers(session, userAgent))
      // The page has closed, or the browser is not Chromium.
      .catch(() => {});
  context.on("page", tag);
  await Promise.all(context.pages().map(tag));
}

module.exports = { TestContexts };
