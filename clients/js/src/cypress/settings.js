"use strict";

const { readSeed } = require("../seed");
const { tagOf } = require("../tag");
const { CAN_PRINT, VARIABLES } = require("./variables");

/** @import { CypressOptions } from "../../types/cypress" */
/** @typedef {Omit<CypressOptions, "strict"> & { seed?: number, observer?: string, canPrint: boolean }} Settings */

/**
 * Calls `use` with the options, filled in from Cypress's variables.
 * @param {CypressOptions} options
 * @param {(settings: Settings) => void} use
 */
function withSettings(options, use) {
  /** @param {Record<string, unknown>} env */
  const useEnv = (env) => {
    // Cypress turns a variable that looks like a number into one.
    const read = (/** @type {string} */ name) =>
      env[name] == null || env[name] === "" ? undefined : String(env[name]);
    use({
      url: options.url ?? read(VARIABLES.url),
      controlUrl: options.controlUrl ?? (options.url ? undefined : read(VARIABLES.controlUrl)),
      token: options.token ?? read(VARIABLES.token),
      scope: tagOf(Cypress.config("userAgent")) ?? options.scope ?? read(VARIABLES.scope),
      seed: readSeed(read(VARIABLES.seed)),
      observer: read(VARIABLES.observer),
      canPrint: Boolean(env[CAN_PRINT]),
    });
  };
  // `cy.env` replaces `Cypress.env`, which a project can turn off, from Cypress 15.10.
  if (typeof cy.env !== "function") useEnv(Cypress.env());
  else cy.env([...Object.values(VARIABLES), CAN_PRINT], { log: false }).then(useEnv);
}

module.exports = { withSettings };
