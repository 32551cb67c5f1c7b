"use strict";

const { badArgument } = require("./error");

/** The options that say where the proxy is. */
const CLIENT_OPTIONS = ["url", "controlUrl", "token", "fetch"];

/**
 * Refuses an unknown option, since ignoring it would change what a test proves.
 * @template {object} Options
 * @param {Options} options
 * @param {string[]} known
 */
function checkOptions(options, known) {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw badArgument(`sse-chaos has no option \`${unknown}\` here. It takes: ${known.join(", ")}.`);
  }
  return options;
}

/**
 * The part of an adapter's options that `createClient` takes.
 * @param {import("../types").ClientOptions} options
 */
const clientOptions = ({ url, controlUrl, token, fetch }) => ({ url, controlUrl, token, fetch });

module.exports = { CLIENT_OPTIONS, checkOptions, clientOptions };
