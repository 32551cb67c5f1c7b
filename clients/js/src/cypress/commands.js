"use strict";
// The `cy.` commands and the hooks around each test. Nothing here uses `cy.intercept`, which would
// buffer the stream.

const { checkOptions } = require("../options");
const { Lifecycle } = require("./lifecycle");
const { awaitSettled, observe } = require("./observer");
const { polling } = require("./query");
const { run, runForEffect } = require("./queue");
const { withSettings } = require("./settings");

/** @import { CypressOptions } from "../../types/cypress" */

const STATE = Symbol.for("sse-chaos");

/** @type {typeof import("../../types/cypress").registerChaosCommands} */
const registerChaosCommands = (options = {}) => {
  checkOptions(options, ["url", "controlUrl", "token", "scope", "strict"]);
  // The support file and a spec are separate bundles, each with its own copy of this module.
  const shared = /** @type {{ [STATE]?: CypressOptions }} */ (Cypress);
  if (shared[STATE]) Object.assign(shared[STATE], options);
  else addCommands((shared[STATE] = { ...options }));
};

/** @param {CypressOptions} options */
function addCommands(options) {
  const lifecycle = new Lifecycle(options);
  const current = () => lifecycle.scope;

  /** @type {(name: string, ...args: unknown[]) => void} */
  const show = (name, ...args) =>
    void Cypress.log({ name, message: args.map((arg) => JSON.stringify(arg)) });

  before(() => {
    lifecycle.open({ keepOpen: true });
    withSettings(options, ({ observer }) => observer && observe(observer));
  });
  beforeEach(function () {
    lifecycle.beginTest(/** @type {Mocha.Test} */ (this.currentTest));
  });
  afterEach(function () {
    awaitSettled();
    lifecycle.endTest(/** @type {Mocha.Test} */ (this.currentTest));
  });
  // Otherwise the last test's streams would stay open on the proxy.
  after(() => lifecycle.open());

  Cypress.Commands.add("injectChaos", (profile) => lifecycle.inject(profile));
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
    return run(() => lifecycle.trigger(rule, wait), wait);
  });
  Cypress.Commands.add("stepChaos", (events, wait) => {
    show("stepChaos", events ?? 1);
    return run(() => current().step(events, wait), wait);
  });
  Cypress.Commands.add("releaseChaos", (release) => {
    show("releaseChaos", release ?? {});
    return run(() => current().release(release), release);
  });
  Cypress.Commands.addQuery("getChaosLog", function ({ timeout, ...filter } = {}) {
    setTimeoutOf(this, timeout);
    return polling(async () => current().log(filter));
  });
  Cypress.Commands.addQuery("getChaosRequests", function ({ timeout, ...filter } = {}) {
    setTimeoutOf(this, timeout);
    return polling(async () => current().requests(filter));
  });
}

/**
 * Cypress documents this attribute of a query, but leaves it out of its types.
 * @param {Cypress.Command} query
 * @param {number | undefined} timeout
 */
function setTimeoutOf(query, timeout) {
  if (timeout !== undefined)
    query.set(/** @type {never} */ ("timeout"), /** @type {never} */ (timeout));
}

module.exports = { registerChaosCommands };
