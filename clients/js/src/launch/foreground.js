"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { pythonCommand } = require("./environment");

/**
 * Runs one of the proxy's modules in this process's place: with its streams, signals and exit code.
 * @param {string} module
 * @param {string[]} args
 */
async function runInForeground(module, args) {
  /** @param {Error} error */
  const fail = (error) => {
    console.error(error.message);
    process.exit(2);
  };
  const [python, ...start] = await pythonCommand(module).catch(fail);
  const child = spawn(python, [...start, ...args], { stdio: "inherit" });
  // A terminal sends Ctrl-C to the child too, and a second one would cut its clean-up short.
  process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
  for (const signal of /** @type {const} */ (["SIGTERM", "SIGHUP"]))
    process.on(signal, () => child.kill(signal));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
}

module.exports = { runInForeground };
