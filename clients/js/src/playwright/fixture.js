"use strict";
// A context is made before anyone knows whether its test uses `chaos`, so every test gets a scope.
// If that fails, only the tests that use `chaos` fail with it.

const { createClient, SPKI_LIST } = require("../client");
const { badArgument } = require("../error");
const { createFixture } = require("../fixture");
const { CLIENT_OPTIONS, checkOptions, clientOptions } = require("../options");
const { withTag } = require("../tag");
const { TestContexts } = require("./contexts");
const { report } = require("./report");
const { routeToProxy } = require("./route");
const { seedOfTest } = require("./seed");

/** @import { PlaywrightTestArgs, PlaywrightTestOptions, PlaywrightWorkerArgs, PlaywrightWorkerOptions } from "@playwright/test" */
/** @import { ChaosFixture, ChaosScope, ChaosTestOptions, ForwardProxy } from "../../types/playwright" */

/** @typedef {ChaosTestOptions["chaosOptions"]} Options */
/**
 * @typedef {object} Opened
 * @property {Options} options
 * @property {ChaosScope} scope
 * @property {TestContexts} contexts
 * @property {ForwardProxy} [proxy] In forward mode.
 */

/**
 * Each boxed fixture also sets `scope`, since Playwright before 1.46 does not recognise an options
 * object that holds only `box`.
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

  // Workers ignore `ignoreHTTPSErrors`. One browser serves many tests, so the config decides.
  launchOptions: [
    async ({ launchOptions, browserName }, use, { project }) => {
      const options = optionsOf(project);
      if (!options.forward || browserName !== "chromium") return use(launchOptions);
      const trust = await createClient(clientOptions(options))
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
      await Promise.allSettled(scopes.map((scope) => scope.reset({ dropAudit: true })));
    },
    { scope: "worker", box: true },
  ],

  _chaosScope: [
    async ({ browser, chaosOptions, _lingeringScopes }, use, testInfo) => {
      // Playwright replaces an option whole, so the config's keys are put back.
      const options = { ...optionsOf(testInfo.project), ...chaosOptions };
      checkOptions(options, [...CLIENT_OPTIONS, "strict", "forward"]);
      const scope = createClient(clientOptions(options)).newScope(testInfo.title);
      let proxy;
      try {
        if (options.forward) proxy = await scope.forwardProxy();
        await scope.inject({}, { holdAudit: true });
      } catch (error) {
        await use({ error });
        // A test that never asked for `chaos` may have failed because its page is behind the proxy.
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
      await use({ options, scope, contexts, proxy });
      await contexts.stop();
      // A context made in `beforeAll` outlives its scope, and would get a 502 for every request.
      if (contexts.anyOpen) {
        _lingeringScopes.push(scope);
        await scope.remove();
      } else {
        await scope.reset({ dropAudit: true });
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
    { _chaosScope, _browserUserAgent, context, userAgent, extraHTTPHeaders, proxy },
    use,
    testInfo,
  ) {
    const { options, scope, contexts, error } = _chaosScope;
    if (!options || !scope || !contexts) throw error;
    if (!options.forward) {
      const defaults = { userAgent: userAgent ?? _browserUserAgent, extraHTTPHeaders };
      await contexts.tag(scope.id, context, defaults);
    } else if (proxy?.username !== scope.id) {
      throw badArgument(
        "test.use({ proxy }) has replaced the proxy that `forward` sets. Take one of the two away.",
      );
    }

    const { chaos, verdict } = await createFixture(scope, {
      defaultSeed: seedOfTest(testInfo),
      strict: options.strict,
      ownOptions: ["route"],
    });

    /** @type {<Call extends (...args: never[]) => Promise<unknown>>(name: string, call: Call) => Call} */
    const asStep = (name, call) =>
      /** @type {typeof call} */ (
        (...args) => runner.step(`chaos.${name}`, () => call(...args), { box: true })
      );
    const { inject } = chaos;
    const proxyUrl = createClient(clientOptions(options)).url;
    /** @type {ChaosFixture["inject"]} */
    const injectAndRoute = async (profile, given = {}) => {
      const status = await inject(profile, given);
      if (given.route) await routeToProxy(context, given.route, proxyUrl);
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
    await report(scope, await verdict(), testInfo);
  },
});

/** @param {{ use: object }} project */
const optionsOf = ({ use }) => /** @type {Partial<ChaosTestOptions>} */ (use).chaosOptions ?? {};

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
