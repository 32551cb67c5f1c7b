"use strict";

/** The Cypress variable behind each option. */
const VARIABLES = {
  url: "SSE_CHAOS_URL",
  controlUrl: "SSE_CHAOS_CONTROL_URL",
  token: "SSE_CHAOS_TOKEN",
  scope: "SSE_CHAOS_SCOPE",
};

module.exports = { VARIABLES };
