"use strict";
// The names that the two halves of the Cypress adapter share: one runs in Node, one in the browser.

/** The Cypress variable behind each option. */
const VARIABLES = {
  url: "SSE_CHAOS_URL",
  controlUrl: "SSE_CHAOS_CONTROL_URL",
  token: "SSE_CHAOS_TOKEN",
  scope: "SSE_CHAOS_SCOPE",
  seed: "SSE_CHAOS_SEED",
  observer: "SSE_CHAOS_OBSERVER",
};

/** The task that prints in the terminal. */
const PRINT_TASK = "sse-chaos:print";
/** The variable that says that the task is there, since calling a missing task fails the test. */
const CAN_PRINT = "SSE_CHAOS_CAN_PRINT";

module.exports = { CAN_PRINT, PRINT_TASK, VARIABLES };
