"use strict";
// What the two halves of the Cypress adapter share: tasks.js runs in Node, the rest in the browser.

const { readSeed } = require("../seed");
const { tagOf } = require("../tag");

/** The variables that the tests need from the process's environment. */
const VARIABLES = ["URL", "CONTROL_URL", "TOKEN", "SCOPE", "SEED", "OBSERVER"].map(
  (name) => `SSE_CHAOS_${name}`,
);
/** The task that prints in the terminal. */
const PRINT_TASK = "sse-chaos:print";
/** The variable that says that the task is there, since calling a missing task fails the test. */
const CAN_PRINT = "SSE_CHAOS_CAN_PRINT";

/**
 * The options, filled in from Cypress's variables.
 * @param {import("../../types/cypress").CypressOptions} options
 * @param {Record<string, unknown>} env
 */
function settingsOf(options, env) {
  // Cypress turns a variable that looks like a number into one.
  const read = (/** @type {string} */ name) => String(env[name] ?? "") || undefined;
  return {
    proxy: {
      url: options.url ?? read("SSE_CHAOS_URL"),
      controlUrl: options.controlUrl ?? (options.url ? undefined : read("SSE_CHAOS_CONTROL_URL")),
      token: options.token ?? read("SSE_CHAOS_TOKEN"),
    },
    scope: tagOf(Cypress.config("userAgent")) ?? options.scope ?? read("SSE_CHAOS_SCOPE"),
    seed: readSeed(read("SSE_CHAOS_SEED")),
    observer: read("SSE_CHAOS_OBSERVER"),
    canPrint: Boolean(env[CAN_PRINT]),
  };
}

/** @param {(env: Record<string, unknown>) => void} use */
function withVariables(use) {
  // `cy.env` replaces `Cypress.env`, which a project can turn off, from Cypress 15.10.
  if (typeof cy.env !== "function") use(Cypress.env());
  else cy.env([...VARIABLES, CAN_PRINT], { log: false }).then(use);
}

module.exports = { CAN_PRINT, PRINT_TASK, VARIABLES, settingsOf, withVariables };
