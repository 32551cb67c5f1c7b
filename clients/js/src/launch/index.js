"use strict";

// Starts the proxy for a test run: by hand, as Playwright's webServer, or from Cypress's config.

const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const path = require("node:path");
const { createInterface } = require("node:readline");
const { createClient } = require("../client");
const { ChaosError, badArgument } = require("../error");
const { pythonCommand } = require("./environment");

/** @typedef {import("../../types").ProxyOptions} ProxyOptions */

// This module runs `sse-chaos` until its standard input closes, so it never outlives its parent.
const TIED_TO_STDIN = "sse_chaos.testing.process";
// Playwright reads its config again in each worker. This variable marks an SSE_CHAOS_URL that an
// earlier reading set, so that it is not taken for the user's.
const OWN_URL = "SSE_CHAOS_WEB_SERVER_URL";
const OWN_PORT = "SSE_CHAOS_WEB_SERVER_PORT"; // the default port, as the first reading chose it
const DEFAULT_PORT = 8080;
// Prints the port that it is given if that is free, and else a free one.
const FIND_PORT = `const server = require("node:net").createServer();
server.once("error", () => server.listen(0, "127.0.0.1"));
server.on("listening", () => (process.stdout.write(String(server.address().port)), server.close()));
server.listen(Number(process.argv[1]), "127.0.0.1");`;
const FIRST_START_MS = 5 * 60_000; // it may have to build the Python environment

/** @param {ProxyOptions} options */
function argumentsFor({ demo, args = [], token: _, ...flags }) {
  const words = Object.entries({ quiet: true, ...flags }).flatMap(([key, given]) => {
    const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    const values = /** @type {unknown[]} */ ([given]).flat();
    return values
      .filter((value) => value != null && value !== false)
      .map((value) => (value === true ? flag : `${flag}=${value}`));
  });
  return [demo ? "demo" : "serve", ...words, ...args];
}

/**
 * The token goes in a variable, since other users can read a command line.
 * @param {ProxyOptions} options
 * @returns {Record<string, string>}
 */
const variablesFor = ({ token }) => (token ? { SSE_CHAOS_TOKEN: token } : {});

/** @type {typeof import("../../types").startProxy} */
const startProxy = async (options = {}) => {
  const [python, ...start] = await pythonCommand(TIED_TO_STDIN);
  const args = argumentsFor({ ...options, port: options.port ?? 0 });
  const child = spawn(python, [...start, ...args], {
    env: { ...process.env, ...variablesFor(options) },
    windowsHide: true,
  });
  let complaint = "";
  /** @param {string} text */
  const keep = (text) => (complaint += text);
  child.stderr.setEncoding("utf8").on("data", keep);
  const closed = once(child, "close");
  const [line] = await Promise.race([
    once(createInterface({ input: child.stdout }), "line"),
    closed.then(() => {
      const cause = complaint.trim().replace(/^sse-chaos: /, "") || "it printed nothing";
      throw new ChaosError("cannot_start", `sse-chaos did not start: ${cause}`);
    }),
  ]);
  process.stderr.write(complaint);
  child.stderr.off("data", keep).on("data", (text) => process.stderr.write(text));

  // A proxy that nobody stops must not keep Node running.
  const pipes = /** @type {import("node:net").Socket[]} */ ([
    child.stdin,
    child.stdout,
    child.stderr,
  ]);
  for (const handle of [child, ...pipes]) handle.unref();
  const [url, controlUrl] = line.match(/(?<=^|control at )http:\/\/[^\s/]+/g);
  return {
    url,
    client: createClient({ url, controlUrl, token: options.token }),
    async stop() {
      for (const handle of [child, ...pipes]) handle.ref();
      child.kill();
      await closed;
    },
  };
};

/** @param {string} text The value of SSE_CHAOS_PORT. */
function portIn(text = "") {
  // Kubernetes sets the variable to a URL if there is a Service named sse-chaos.
  if (/^$|^(tcp|udp|sctp):\/\//.test(text)) return undefined;
  if (Number.isInteger(Number(text))) return Number(text);
  throw badArgument(`SSE_CHAOS_PORT must be a port number, but it is ${JSON.stringify(text)}.`);
}

/**
 * A config is read synchronously, so a child process does the looking.
 * @param {ProxyOptions} options
 */
function defaultPort({ upstream }) {
  const { env } = process;
  if (env.SSE_CHAOS_URL !== env[OWN_URL]) return DEFAULT_PORT; // no proxy is started
  if (!env[OWN_PORT]) {
    // Playwright may not have started the app yet.
    const isTheApps = new RegExp(`//(localhost|127.0.0.1):${DEFAULT_PORT}\\b`).test(`${upstream}`);
    const args = ["-e", FIND_PORT, String(isTheApps ? 0 : DEFAULT_PORT)];
    env[OWN_PORT] = execFileSync(process.execPath, args, {
      env: { ...env, NODE_OPTIONS: "" },
      encoding: "utf8",
    });
    if (Number(env[OWN_PORT]) !== DEFAULT_PORT) {
      console.error(`sse-chaos: port ${DEFAULT_PORT} is taken, so the proxy gets ${env[OWN_PORT]}.`);
    }
  }
  return Number(env[OWN_PORT]);
}

/** @type {typeof import("../../types").chaosWebServer} */
const chaosWebServer = (options = {}) => {
  const { env } = process;
  const port = options.port ?? portIn(env.SSE_CHAOS_PORT) ?? defaultPort(options);
  if (port === 0 || options.controlPort === 0) {
    throw badArgument("Playwright must know a webServer's port beforehand, so it cannot be 0.");
  }
  const url = `http://127.0.0.1:${port}`;
  const controlUrl = `http://127.0.0.1:${options.controlPort ?? port}`;
  if (!env.SSE_CHAOS_URL) {
    // Playwright's workers inherit these, and the `chaos` fixture reads them.
    const variables = { SSE_CHAOS_URL: url, SSE_CHAOS_CONTROL_URL: controlUrl };
    Object.assign(env, variables, variablesFor(options), { [OWN_URL]: url });
  }
  // Under `hunt`, or beside a sidecar, the variable names a proxy that is already running.
  const named = env.SSE_CHAOS_URL !== env[OWN_URL];
  const client = createClient(named ? {} : { url, controlUrl });
  const start = { SSE_CHAOS_ARGUMENTS: JSON.stringify(argumentsFor({ ...options, port })) };
  return {
    command: `"${process.execPath}" "${path.join(__dirname, "web-server.js")}"`,
    env: named ? {} : { ...start, ...variablesFor(options) },
    url: `${client.controlUrl}/__chaos/health`,
    baseURL: client.url,
    reuseExistingServer: named,
    timeout: FIRST_START_MS,
  };
};

/** @type {typeof import("../../types").startCypressProxy} */
const startCypressProxy = async (config, options = {}) => {
  const named = config.env.SSE_CHAOS_URL || process.env.SSE_CHAOS_URL;
  if (named) {
    config.env.SSE_CHAOS_URL = named;
  } else {
    const { url, client } = await startProxy(options);
    const variables = { SSE_CHAOS_URL: url, SSE_CHAOS_CONTROL_URL: client.controlUrl };
    Object.assign(config.env, variables, variablesFor(options));
  }
  config.baseUrl ??= config.env.SSE_CHAOS_URL;
  return config;
};

module.exports = { startProxy, chaosWebServer, startCypressProxy, TIED_TO_STDIN };
