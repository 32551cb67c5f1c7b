"use strict";
// A context is made before anyone knows whether its test uses `chaos`, so every test gets a scope.
// If that fails, only the tests that use `chaos` fail with it.

const { createClient } = require("../client");
const { ChaosError } = require("../error");
const { createFixture } = require("../fixture");
const { withTag } = require("../tag");
const { AuditJudge } = require("../judge");
const { TestContexts } = require("./contexts");
const { report } = require("./report");
const { routeToProxy } = require("./route");
const { seedOfTest } = require("./seed");

/** @import { PlaywrightTestArgs, PlaywrightTestOptions, PlaywrightWorkerArgs, PlaywrightWorkerOptions } from "@playwright/test" */
/** @import { ChaosFixture, ChaosScope, ChaosTestOptions, ForwardProxy } from "../../types/playwright" */

/**
 * @typedef {object} Opened
 * @property {ChaosScope} scope
 * @property {TestContexts} contexts
 * @property {ForwardProxy} [proxy] In forward mode.
 */

const SPKI_LIST = "--ignore-certificate-errors-spki-list=";

/**
 * Every tuple names its scope, since Playwright before 1.46 takes `{ box: true }` alone for a value.
 * @param {Pick<typeof import("@playwright/test").test, "step">} runner
 * @returns {import("@playwright/test").Fixtures<
 *   ChaosTestOptions & { chaos: ChaosFixture, _chaosScope: Partial<Opened> & { error?: unknown } },
 *   { _browserUserAgent: string, _lingeringScopes: ChaosScope[] },
 *   PlaywrightTestArgs & PlaywrightTestOptions,
 *   PlaywrightWorkerArgs & PlaywrightWorkerOptions
 * >}
 */
const createFixtures = (runner) => ({
  chaosOptions: [{}, { option: true }],

  // Workers ignore `ignoreHTTPSErrors`. A browser serves many tests, so only the config counts here.
  launchOptions: [
    async ({ launchOptions, browserName }, use, { project }) => {
      const options = /** @type {Partial<ChaosTestOptions>} */ (project.use).chaosOptions;
      if (!options?.forward || browserName !== "chromium") return use(launchOptions);
      const trust = await createClient(options)
        .launchArgs()
        .catch(() => []);
      await use({
        ...launchOptions,
        args: joinSpkiLists([...(launchOptions.args ?? []), ...trust]),
      });
    },
    { scope: "worker", box: true },
  ],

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
      let proxy;
      try {
        if (chaosOptions.forward) proxy = await scope.forwardProxy();
        await scope.inject({});
      } catch (error) {
        await use({ error });
        // The test may have failed on a page behind the proxy, before it came to `chaos`.
        const told = testInfo.errors.some(({ message }) => message?.includes(String(error)));
        if (testInfo.status !== testInfo.expectedStatus && !told) {
          await testInfo.attach("chaos-no-scope", {
            body: String(error),
            contentType: "text/plain",
          });
        }
        return;
      }
      const contexts = new TestContexts(browser);
      await use({ scope, contexts, proxy });
      await contexts.stop();
      // A context made in `beforeAll` outlives its scope, and would get a 502 for every request.
      if (contexts.anyOpen) {
        _lingeringScopes.push(scope);
        await scope.remove();
      } else {
        await scope.reset();
      }
    },
    { scope: "test", box: true },
  ],

  userAgent: ({ userAgent, _browserUserAgent, _chaosScope: { scope, proxy } }, use) =>
    use(scope && !proxy ? withTag(userAgent ?? _browserUserAgent, scope.id) : userAgent),

  proxy: ({ proxy, _chaosScope }, use) =>
    use(_chaosScope.proxy ? { ...proxy, ..._chaosScope.proxy } : proxy),

  ignoreHTTPSErrors: ({ ignoreHTTPSErrors, _chaosScope }, use) =>
    use(ignoreHTTPSErrors || Boolean(_chaosScope.proxy)),

  async chaos(
    { _chaosScope, _browserUserAgent, chaosOptions, context, userAgent, extraHTTPHeaders, proxy },
    use,
    testInfo,
  ) {
    const { scope, contexts, error } = _chaosScope;
    if (!scope || !contexts) throw error;
    if (!chaosOptions.forward) {
      const defaults = { userAgent: userAgent ?? _browserUserAgent, extraHTTPHeaders };
      await contexts.tag(scope.id, context, defaults);
    } else if (proxy?.username !== scope.id) {
      throw new ChaosError(
        "bad_argument",
        "test.use({ proxy }) has replaced the proxy that `forward` sets. Take one of the two away.",
      );
    }

    const judge = new AuditJudge(scope);
    judge.configure(chaosOptions);
    const chaos = await createFixture(scope, judge, seedOfTest(testInfo));

    /** @type {<Call extends (...args: never[]) => Promise<unknown>>(name: string, call: Call) => Call} */
    const asStep = (name, call) =>
      /** @type {typeof call} */ (
        (...args) => runner.step(`chaos.${name}`, () => call(...args), { box: true })
      );
    const { inject } = chaos;
    /** @type {ChaosFixture["inject"]} */
    const injectAndRoute = async (profile, options = {}) => {
      const status = await inject(profile, options);
      if (options.route) await routeToProxy(context, options.route, createClient(chaosOptions).url);
      return status;
    };
    await use(
      Object.assign(chaos, {
        inject: asStep("inject", injectAndRoute),
        waitFor: asStep("waitFor", scope.waitFor),
        step: asStep("step", scope.step),
        release: asStep("release", scope.release),
        trigger: asStep("trigger", scope.trigger),
      }),
    );
    if (testInfo.status !== "skipped") await report(scope, judge, testInfo);
  },
});

/**
 * Chromium reads only the last of a repeated switch.
 * @param {string[]} args
 */
function joinSpkiLists(args) {
  const hashes = args
    .filter((arg) => arg.startsWith(SPKI_LIST))
    .map((arg) => arg.slice(SPKI_LIST.length));
  return hashes.length > 1 ? [...args, SPKI_LIST + hashes.join()] : args;
}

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

module.exports = { createFixtures };
