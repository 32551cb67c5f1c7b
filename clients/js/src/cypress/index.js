"use strict";
// The `cy.` commands. Nothing here uses `cy.intercept`, which would buffer the stream.

const { ChaosError } = require("../error");
const { checkOptions } = require("../options");
const { addHooks, current, inject, trigger } = require("./lifecycle");
const { polling, run, runForEffect } = require("./queue");

const STATE = Symbol.for("sse-chaos");

/** @type {typeof import("../../types/cypress").registerChaosCommands} */
const registerChaosCommands = (options = {}) => {
  checkOptions(options, ["url", "controlUrl", "token", "scope", "strict"]);
  // The support file and a spec are separate bundles, each with its own copy of this module.
  const shared = /** @type {{ [STATE]?: typeof options }} */ (Cypress);
  if (shared[STATE]) return void Object.assign(shared[STATE], options);
  addHooks((shared[STATE] = { ...options }));
  addCommands();
};

/** @type {(name: string, argument: unknown) => void} */
const show = (name, argument) => void Cypress.log({ name, message: JSON.stringify(argument) });

function addCommands() {
  Cypress.Commands.add("injectChaos", inject);
  Cypress.Commands.add("removeChaos", () => runForEffect(() => current().remove()));
  Cypress.Commands.add("assertChaosApplied", () => runForEffect(() => current().assertApplied()));
  Cypress.Commands.add("getChaosAudit", () => run(() => current().audit()));
  Cypress.Commands.add("assertChaosConduct", () => runForEffect(() => current().assertConduct()));
  Cypress.Commands.add("getChaosConduct", () => run(() => current().conduct()));
  Cypress.Commands.add("getChaosOrigin", () => run(() => current().origin()));
  Cypress.Commands.add("getChaosSeed", () => run(() => current().seed()));
  Cypress.Commands.add("getChaosRequest", (id) => run(() => current().request(id)));
  Cypress.Commands.add("getFrozenChaos", (options) => run(() => current().frozen(options)));
  Cypress.Commands.add("triggerChaos", (rule, wait) => {
    show("triggerChaos", rule?.fault);
    return run(() => trigger(rule, wait), wait);
  });
  Cypress.Commands.add("stepChaos", (events, wait) => {
    show("stepChaos", events ?? 1);
    return run(() => current().step(events, wait), wait);
  });
  Cypress.Commands.add("releaseChaos", (release) => {
    show("releaseChaos", release ?? {});
    return run(() => current().release(release), release);
  });
  addQuery("getChaosLog", async (filter) => current().log(filter));
  addQuery("getChaosRequests", async (filter) => current().requests(filter));
}

/** @type {(name: "getChaosLog" | "getChaosRequests", read: (filter: object) => Promise<unknown>) => void} */
function addQuery(name, read) {
  Cypress.Commands.addQuery(name, function ({ timeout, ...filter } = {}) {
    // Cypress documents this attribute of a query, but leaves it out of its types.
    if (timeout !== undefined) this.set(/** @type {never} */ ("timeout"), /** @type {never} */ (timeout));
    return polling(() => read(filter));
  });
}

if (typeof Cypress !== "undefined") registerChaosCommands();

module.exports = { registerChaosCommands, ChaosError };
