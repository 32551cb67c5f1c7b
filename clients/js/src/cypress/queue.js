"use strict";

/**
 * Queues an asynchronous call. It gets as long as a request does, and not a command's 4 s.
 * @template Result
 * @param {() => Promise<Result>} call
 * @param {{ waitMs?: number }} [wait]
 */
function run(call, { waitMs = 0 } = {}) {
  return /** @type {Cypress.Chainable<Result>} */ (
    cy.then({ timeout: Cypress.config("responseTimeout") + waitMs }, call)
  );
}

/** @type {(call: () => Promise<unknown>) => Cypress.Chainable<null>} */
const runForEffect = (call) => run(() => call().then(() => null));

module.exports = { run, runForEffect };
