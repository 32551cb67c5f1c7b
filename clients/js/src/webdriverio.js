"use strict";
// One browser session serves many tests, and WebDriver does not say when a page is gone. An
// injection into a new document is taken as the next test: it gets a new scope, and the earlier
// ones are reset.

const { createAdapter } = require("./adapter");
const { ChaosError } = require("./error");
const { withTag } = require("./tag");

/** @type {Map<string, { document?: number, resets: (() => void)[] }>} */
const sessions = new Map();

/**
 * By id, since the `browser` of @wdio/globals and the `this` of a command are different objects.
 * @param {WebdriverIO.Browser} browser
 */
function sessionOf(browser) {
  if (!browser.sessionId) {
    throw new ChaosError(
      "bad_argument",
      "Pass one browser session. In multiremote, pass browser.getInstance(name).",
    );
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
    throw new ChaosError(
      "bad_argument",
      "This session cannot change its User-Agent, which tags its requests. Turn on WebDriver BiDi, or use Chromium.",
    );
  }
}

/** @type {import("../types/adapter").Adapter<WebdriverIO.Browser>} */
const adapter = createAdapter({
  async tag(browser, scopeId) {
    const userAgent = String(await read(browser, "navigator.userAgent"));
    await setUserAgent(browser, withTag(userAgent, scopeId));
    const { sessionId } = browser;
    return async () => {
      if (browser.sessionId === sessionId) await setUserAgent(browser, userAgent);
    };
  },
  whenGone: (browser, reset) => sessionOf(browser).resets.push(reset),
  workersKeepTag: true,
  identify: sessionOf,
});

const { getChaosLog, getChaosSeed, getChaosScope, removeChaos } = adapter;

/** @type {typeof adapter.injectChaos} */
const injectChaos = async (browser, profile, options) => {
  const session = sessionOf(browser);
  const document = Number(await read(browser, "performance.timeOrigin"));
  if (document !== session.document) {
    session.document = document;
    await removeChaos(browser);
    await Promise.all(session.resets.splice(0).map((reset) => reset()));
  }
  await adapter.injectChaos(browser, profile, options);
};

/** @type {typeof import("../types/webdriverio").registerChaosCommands} */
const registerChaosCommands = (browser, defaults) => {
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
