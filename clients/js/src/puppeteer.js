"use strict";

const { createAdapter } = require("./adapter");
const { ChaosError } = require("./error");
const { userAgentIn } = require("./navigation");
const { withTag } = require("./tag");

/** @type {import("../types/adapter").Adapter<import("../types/puppeteer").PuppeteerPage>} */
const { injectChaos, getChaosLog, getChaosSeed, getChaosScope, removeChaos } = createAdapter({
  async tag(page, scopeId) {
    const userAgent = await userAgentIn(page);
    await page.setUserAgent(withTag(userAgent, scopeId));
    return async () => {
      if (!page.isClosed()) await page.setUserAgent(userAgent);
    };
  },
  whenGone: (page, reset) => page.once("close", reset),
});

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
  ChaosError,
};
