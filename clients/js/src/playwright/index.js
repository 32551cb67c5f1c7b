"use strict";

const { createAdapter } = require("../adapter");
const { ChaosError, badArgument } = require("../error");
const { userAgentIn } = require("../navigation");
const { observe } = require("../observer");
const { withTag } = require("../tag");
const { extraHeaders, tagNavigations } = require("./chromium");
const { createFixtures } = require("./fixture");
const { tagByHeader } = require("./header");
const { report } = require("./report");
const { routeToProxy } = require("./route");
const { attachRepeat, seedOfTest } = require("./seed");
const { tagWebWorkers, tagWorkers } = require("./workers");

/** @import { Page } from "@playwright/test" */

/** @type {WeakMap<Page, (() => Promise<void>)[]>} How to undo each change made to a page. */
const changes = new WeakMap();

/** @type {import("../../types/playwright").PlaywrightAdapter} */
const { injectChaos, getChaosLog, getChaosSeed, getChaosScope, removeChaos } = createAdapter({
  async tag(page, scopeId) {
    const userAgent = await userAgentIn(page);
    // Only Chromium has a DevTools session.
    const session = await page
      .context()
      .newCDPSession(page)
      .catch(() => undefined);
    const undos = [
      await tagByHeader(page, scopeId, userAgent, session ? await extraHeaders(session) : {}),
    ];
    if (session) {
      await tagNavigations(session, scopeId);
      await tagWebWorkers(session, withTag(userAgent, scopeId));
      const untagWorkers = await tagWorkers(page.context(), withTag(userAgent, scopeId));
      // The workers may outlive the page, and its scope does not.
      page.once("close", untagWorkers);
      undos.push(() => session.detach(), untagWorkers);
    }
    changes.set(page, undos);
    return async () => {
      if (!page.isClosed()) await Promise.all(undos.map((undo) => undo()));
    };
  },
  ownOptions: ["route"],
  async configure(page, client, { route }) {
    if (route) changes.get(page)?.push(await routeToProxy(page, route, client.url));
  },
  observe: (page) =>
    observe(
      (script) => page.addInitScript(script),
      (script) => page.evaluate(script),
    ),
  whenGone: (page, reset) => page.once("close", reset),
  // Playwright's runner closes a test's context before it reports the test.
  closers: (page) =>
    [page, page.context(), page.context().browser()].flatMap((owner) =>
      owner ? [[owner, "close"]] : [],
    ),
  async report(scope, verdict) {
    const testInfo = runningTest();
    if (testInfo) await report(scope, verdict, testInfo);
    return Boolean(testInfo);
  },
  defaultSeed() {
    const testInfo = runningTest();
    if (!testInfo) return undefined;
    // The test may fail after its page has been judged, so the command is attached now.
    attachRepeat(testInfo);
    return seedOfTest(testInfo);
  },
});

function runningTest() {
  try {
    return test.info();
  } catch {
    return undefined; // a script, or another runner
  }
}

/**
 * The functions above also serve scripts that have only `playwright-core`, and so no test runner.
 * @returns {Pick<typeof import("../../types/playwright"), "test" | "expect">}
 */
function loadRunner() {
  for (const name of ["@playwright/test", "playwright/test"]) {
    try {
      require.resolve(name);
    } catch {
      continue;
    }
    const { test, expect } = require(name);
    return { test: test.extend(createFixtures(test)), expect };
  }
  const missing = /** @type {never} */ (
    () => {
      throw badArgument("`test` and `expect` need the runner: npm install -D @playwright/test");
    }
  );
  return { test: missing, expect: missing };
}

const { test, expect } = loadRunner();

module.exports = {
  test,
  expect,
  injectChaos,
  getChaosLog,
  getChaosSeed,
  getChaosScope,
  removeChaos,
  ChaosError,
};
