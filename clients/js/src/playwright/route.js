"use strict";

const { badArgument } = require("../error");

/**
 * Sends the matching requests to the proxy. `continue` keeps the response streaming, where
 * `fulfill` would not.
 * @param {import("@playwright/test").Page | import("@playwright/test").BrowserContext} target
 * @param {NonNullable<import("../../types/playwright").RouteOption["route"]>} urls
 * @param {string} proxyUrl
 * @returns {Promise<() => Promise<void>>} How to undo it.
 */
async function routeToProxy(target, urls, proxyUrl) {
  /** @param {import("@playwright/test").Route} route */
  const handler = async (route) => {
    const request = route.request();
    const { protocol, origin, pathname, search } = new URL(request.url());
    if (protocol !== new URL(proxyUrl).protocol) {
      await route.abort();
      throw badArgument(
        `Playwright cannot route ${origin} to ${proxyUrl}, since their protocols differ. Point the app at the ` +
          "proxy, or put a TLS terminator before the proxy and pass its address as `url`.",
      );
    }
    await route.continue({ url: proxyUrl + pathname + search });
  };
  await target.route(urls, handler);
  return () => target.unroute(urls, handler);
}

module.exports = { routeToProxy };
