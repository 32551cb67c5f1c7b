"use strict";

const { createClient } = require("../client");
const { ChaosError } = require("../error");
const { tagOf, withTag } = require("../tag");
const { attachEvidence } = require("./evidence");
const { tagByHeader } = require("./header");
const { routeToProxy } = require("./route");

/** @import { PlaywrightTestArgs, PlaywrightTestOptions, PlaywrightWorkerArgs, TestInfo } from "@playwright/test" */
/** @import { ChaosFixture, ChaosScope, ChaosTestOptions } from "../../types/playwright" */

const OPT_OUT = "If that is expected, pass { allowUnmatched: true } to chaos.inject.";

/**
 * @type {import("@playwright/test").Fixtures<
 *   ChaosTestOptions & { chaos: ChaosFixture, _chaosScope: ChaosScope },
 *   { _browserUserAgent: string, _lingeringScopes: ChaosScope[] },
 *   PlaywrightTestArgs & PlaywrightTestOptions,
 *   PlaywrightWorkerArgs
 * >}
 */
const fixtures = {
  chaosOptions: [{}, { option: true }],

  _browserUserAgent: [
    async ({ browser }, use) => use(await userAgentOf(browser)),
    { scope: "worker", box: true },
  ],

  _lingeringScopes: [
    async ({}, use) => {
      /** @type {ChaosScope[]} */
      const scopes = [];
      await use(scopes);
      await Promise.allSettled(scopes.map((scope) => scope.reset()));
    },
    { scope: "worker", box: true },
  ],

  _chaosScope: [
    async ({ browser, chaosOptions, _lingeringScopes }, use, testInfo) => {
      const scope = createClient(chaosOptions).newScope(testInfo.title);
      await scope.inject({});
      const before = new Set(browser.contexts());
      await use(scope);
      // A context made in `beforeAll` outlives its tag's scope, and would get a 502 for every
      // request.
      if (browser.contexts().every((context) => before.has(context))) {
        await scope.reset();
      } else {
        _lingeringScopes.push(scope);
        await scope.remove();
      }
    },
    { box: true },
  ],

  userAgent: ({ userAgent, _browserUserAgent, _chaosScope }, use) =>
    use(withTag(userAgent ?? _browserUserAgent, _chaosScope.id)),

  async chaos(
    { _chaosScope: scope, _browserUserAgent, chaosOptions, context, userAgent, extraHTTPHeaders },
    use,
    testInfo,
  ) {
    // `test.use({ userAgent })` replaces the fixture above, and its tag with it.
    if (tagOf(userAgent) !== scope.id) {
      await tagByHeader(context, scope.id, userAgent ?? _browserUserAgent, extraHTTPHeaders ?? {});
    }
    let { allowUnmatched = false } = chaosOptions;
    await use({
      ...scope,
      getLog: scope.log,
      async inject(profile, options = {}) {
        const status = await scope.inject(profile);
        allowUnmatched = options.allowUnmatched ?? allowUnmatched;
        if (options.route)
          await routeToProxy(context, options.route, createClient(chaosOptions).url);
        return status;
      },
    });
    if (testInfo.status !== "skipped") await conclude(scope, testInfo, allowUnmatched);
  },
};

/** @param {import("@playwright/test").Browser} browser */
async function userAgentOf(browser) {
  // Chromium can be asked without the cost of a page.
  if (browser.browserType().name() === "chromium") {
    const session = await browser.newBrowserCDPSession();
    return (await session.send("Browser.getVersion").finally(() => session.detach())).userAgent;
  }
  const page = await browser.newPage();
  return String(await page.evaluate("navigator.userAgent").finally(() => page.close()));
}

/**
 * Fails a passing test whose rules matched nothing, and leaves evidence with any test that fails.
 * @param {ChaosScope} scope
 * @param {TestInfo} testInfo
 * @param {boolean} allowUnmatched
 */
async function conclude(scope, testInfo, allowUnmatched) {
  /** @type {Error | void} */
  const problem = allowUnmatched ? undefined : await scope.assertMatched().catch((error) => error);
  if (problem || testInfo.status !== testInfo.expectedStatus) await attachEvidence(scope, testInfo);
  if (!problem) return;
  const unmatched = problem instanceof ChaosError && problem.code === "unmatched";
  if (testInfo.status === "passed") {
    throw unmatched ? new ChaosError("unmatched", `${problem.message}\n${OPT_OUT}`) : problem;
  }
  if (unmatched)
    await testInfo.attach("chaos-unmatched", { body: problem.message, contentType: "text/plain" });
}

module.exports = { fixtures };
