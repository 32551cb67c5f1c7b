"use strict";

const { createAdapter } = require("../adapter");
const { ChaosError } = require("../error");
const { userAgentIn } = require("../navigation");
const { withTag } = require("../tag");
const { extraHeaders, tagNavigations } = require("./chromium");
const { createFixtures } = require("./fixture");
const { tagByHeader } = require("./header");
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
    // Only Chromium has one.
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
  async configure(page, client, { route }) {
    if (route) changes.get(page)?.push(await routeToProxy(page, route, client.url));
  },
  whenGone: (page, reset) => page.once("close", reset),
  defaultSeed() {
    const testInfo = runningTest();
    if (!testInfo) return undefined;
    // With no fixture, nothing here runs when the test fails, so the command is attached now.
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
      throw new ChaosError(
        "bad_argument",
        "`test` and `expect` need the runner: npm install -D @playwright/test",
      );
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
