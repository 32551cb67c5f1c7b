"use strict";
/* global beforeEach */
// One browser session serves many tests, and WebDriver does not say when a page is gone. An
// injection into a new document is taken as the next test: it gets a new scope, and the earlier
// ones are reset.

const { createAdapter } = require("./adapter");
const { ChaosError, badArgument } = require("./error");
const { observe } = require("./observer");
const { withTag } = require("./tag");
const { failRun } = require("./unjudged");

/** @type {Map<string, { document?: number, resets: (() => Promise<void>)[] }>} */
const sessions = new Map();

/** @type {Error[] | undefined} The failures of the Mocha test whose function is running. */
let testFailures;
/** True if there has been an injection since the current Mocha test's first hook. */
let injectedInTest = false;

/**
 * Sessions are found by id, since the `browser` of @wdio/globals and the `this` of a
 * command are different objects.
 * @param {WebdriverIO.Browser} browser
 */
function sessionOf(browser) {
  if (!browser.sessionId) {
    throw badArgument("Pass one browser session. In multiremote, pass browser.getInstance(name).");
  }
  const session = sessions.get(browser.sessionId) ?? { resets: [] };
  sessions.set(browser.sessionId, session);
  return session;
}

/**
 * Over BiDi, WebdriverIO 9.0's `execute` answers a string script with a syntax error.
 * @param {WebdriverIO.Browser} browser
 * @param {string} expression
 */
const read = (browser, expression) => browser.executeScript(`return ${expression}`, []);

/**
 * `browser.emulate("userAgent")` will not do: it changes `navigator` and leaves the header alone.
 * @param {WebdriverIO.Browser} browser
 * @param {string} userAgent
 */
async function setUserAgent(browser, userAgent) {
  if (browser.isBidi) {
    // WebdriverIO has a method for this command only from 9.27.1.
    await browser.send({
      method: "emulation.setUserAgentOverride",
      params: { userAgent, userContexts: ["default"] },
    });
  } else if (browser.isChromium) {
    await browser.sendCommand("Emulation.setUserAgentOverride", { userAgent });
  } else {
    throw badArgument(
      "This session cannot change its User-Agent, which tags its requests. Turn on WebDriver BiDi, or use Chromium.",
    );
  }
}

/** @param {WebdriverIO.Browser} browser */
const observeSession = (browser) =>
  observe(
    (source) =>
      browser.isBidi
        ? browser.scriptAddPreloadScript({ functionDeclaration: `() => {${source}}` })
        : browser.sendCommand("Page.addScriptToEvaluateOnNewDocument", { source }),
    (script) => read(browser, script),
  );

const adapter = createAdapter({
  async tag(/** @type {WebdriverIO.Browser} */ browser, scopeId) {
    const userAgent = String(await read(browser, "navigator.userAgent"));
    await setUserAgent(browser, withTag(userAgent, scopeId));
    const { sessionId } = browser;
    return async () => {
      if (browser.sessionId === sessionId) await setUserAgent(browser, userAgent);
    };
  },
  observe: observeSession,
  whenGone: (browser, reset) => sessionOf(browser).resets.push(reset),
  async report(_scope, { failure }) {
    if (!failure) return false;
    // WebdriverIO ignores what its `afterTest` hook throws, so throwing is not enough.
    if (testFailures) testFailures.push(failure);
    else failRun(failure);
    return Boolean(testFailures);
  },
  workersKeepTag: true,
  identify: sessionOf,
});

const { getChaosLog, getChaosSeed, getChaosScope, removeChaos } = adapter;

/** @type {typeof import("../types/webdriverio").injectChaos} */
const injectChaos = async (browser, profile, options) => {
  const session = sessionOf(browser);
  const document = Number(await read(browser, "performance.timeOrigin"));
  if (session.document === undefined && !("framework" in browser.options)) judgeAtEndOf(browser);
  if (document !== session.document) {
    session.document = document;
    await removeChaos(browser);
    await Promise.all(session.resets.splice(0).map((reset) => reset()));
  }
  await adapter.injectChaos(browser, profile, options);
  injectedInTest = true;
};

/**
 * Outside WebdriverIO's own runner, ending the session throws a verdict that is still due.
 * @param {WebdriverIO.Browser} browser
 */
function judgeAtEndOf(browser) {
  /** @type {(end: (...args: unknown[]) => unknown, ...args: unknown[]) => Promise<void>} */
  const deleteSession = (end, ...args) => adapter.judge(browser).finally(() => end(...args));
  // The types of `overwriteCommand` leave out the protocol's commands.
  browser.overwriteCommand(
    /** @type {never} */ ("deleteSession"),
    /** @type {never} */ (deleteSession),
  );
}

/**
 * A failure in `afterEach` would skip the rest of the spec, so each test's own function is made to
 * end with the verdict on what the test injected.
 * @param {WebdriverIO.Browser} browser
 */
function judgeMochaTests(browser) {
  const wrappers = new WeakSet();
  /** @type {() => Promise<unknown>} A hunt also watches the tests that inject nothing. */
  let settled;
  beforeEach(async function () {
    const test = /** @type {Mocha.Test} */ (this.currentTest);
    const body = /** @type {() => Promise<unknown>} */ (test.fn);
    injectedInTest = false;
    settled ??= await observeSession(browser);
    if (wrappers.has(body)) return; // This is a retry.
    test.fn = async function () {
      const failures = (testFailures = /** @type {Error[]} */ ([]));
      const [own] = await Promise.allSettled([body.call(this)]);
      await (injectedInTest ? adapter.judge(browser) : settled());
      if (testFailures === failures) testFailures = undefined;
      // The test's own error comes first, and the verdict may explain it.
      const [first, ...others] = own.status === "rejected" ? [own.reason, ...failures] : failures;
      for (const { message } of others) console.warn(message);
      if (first) throw first;
    };
    wrappers.add(test.fn);
  });
}

/** @type {typeof import("../types/webdriverio").registerChaosCommands} */
const registerChaosCommands = (browser, defaults) => {
  if (Reflect.get(browser.options, "framework") === "mocha") judgeMochaTests(browser);
  /** @type {WebdriverIO.Browser["injectChaos"]} */
  const inject = (profile, options) => injectChaos(browser, profile, { ...defaults, ...options });
  browser.addCommand("injectChaos", inject);
  browser.addCommand("getChaosLog", () => getChaosLog(browser));
  browser.addCommand("getChaosSeed", () => getChaosSeed(browser));
  browser.addCommand("getChaosScope", async () => getChaosScope(browser));
  browser.addCommand("removeChaos", () => removeChaos(browser));
};

module.exports = {
  injectChaos,
  getChaosLog,
  getChaosSeed,
  getChaosScope,
  removeChaos,
  registerChaosCommands,
  ChaosError,
};
