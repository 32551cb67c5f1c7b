"use strict";
// Forward mode: what a browser or a backend needs in order to use the proxy as its HTTP proxy.

// Empty in a bundle for a browser: see `browser` in package.json.
const caBundle = require("./ca-bundle");
const { connect } = require("./control");
const { ChaosError } = require("./error");

/** @import { Connection } from "./control" */

/**
 * The proxy's address, and the credentials that name a scope.
 * @param {Connection} connection
 * @param {string} scopeId
 */
async function forwardProxy(connection, scopeId) {
  const { url, token } = connection;
  const { forward } = await connect(connection).json("GET /health");
  if (!forward) {
    throw new ChaosError(
      "not_forwarding",
      `The sse-chaos proxy at ${url} is not in forward mode. Start it with --intercept HOST for ` +
        "each host whose streams it should break, and --tunnel HOST for the others.",
    );
  }
  // Several HTTP clients drop a user name that has no password.
  return { server: new URL(url).origin, username: scopeId, password: token || "x" };
}

/**
 * @param {Connection} connection
 * @param {string} scopeId
 */
async function forwardEnv(connection, scopeId) {
  const { server, username, password } = await forwardProxy(connection, scopeId);
  const { protocol, host } = new URL(server);
  const address = `${protocol}//${username}:${encodeURIComponent(password)}@${host}`;
  const bundle = caBundle.writeBundle(await connect(connection).text("GET /ca.pem"));
  return {
    ...{ HTTP_PROXY: address, HTTPS_PROXY: address, NO_PROXY: host },
    ...{ http_proxy: address, https_proxy: address, no_proxy: host },
    ...{ SSL_CERT_FILE: bundle, REQUESTS_CA_BUNDLE: bundle, CURL_CA_BUNDLE: bundle },
    ...{ NODE_EXTRA_CA_CERTS: bundle, NODE_USE_ENV_PROXY: "1" },
  };
}

module.exports = { forwardEnv, forwardProxy };
