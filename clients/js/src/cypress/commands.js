"use strict";
// A Cypress runner has one browser and one User-Agent, so it has one scope, which is reset before
// each test. Nothing here uses `cy.intercept`, which would buffer the stream.

const { createClient } = require("../client");
const { ChaosError } = require("../error");
const { tagOf } = require("../tag");
const { polling } = require("./query");
const { fetchByRequest } = require("./request");
const { VARIABLES } = require("./variables");

/** @import { ChaosScope, CypressOptions } from "../../types/cypress" */

const STATE = Symbol.for("sse-chaos");

/** @type {typeof import("../../types/cypress").registerChaosCommands} */
const registerChaosCommands = (options = {}) => {
  // The support file and a spec are separate bundles, each with its own copy of this module.
  const shared = /** @type {{ [STATE]?: CypressOptions }} */ (Cypress);
  if (shared[STATE]) Object.assign(shared[STATE], options);
  else addCommands((shared[STATE] = { ...options }));
};

/** @param {CypressOptions} options */
function addCommands(options) {
  /** @type {ChaosScope | undefined} */
  let scope;

  function current() {
    if (scope) return scope;
    throw new ChaosError(
      "bad_argument",
      "Call the sse-chaos commands in a test or in beforeEach, not in before.",
    );
  }

  /**
   * @template Result
   * @param {() => Promise<Result>} call
   * @param {{ waitMs?: number }} [wait]
   */
  const run = (call, { waitMs = 0 } = {}) =>
    /** @type {Cypress.Chainable<Result>} */ (
      cy.then({ timeout: Cypress.config("responseTimeout") + waitMs }, call)
    );

  /** @type {(call: () => Promise<unknown>) => Cypress.Chainable<null>} */
  const runForEffect = (call) => run(() => call().then(() => null));

  /** @type {(name: string, ...args: unknown[]) => void} */
  const show = (name, ...args) =>
    void Cypress.log({ name, message: args.map((arg) => JSON.stringify(arg)) });

  function openScope() {
    withSettings(options, (settings) => {
      const opened = createClient({ ...settings, fetch: fetchByRequest }).scope(settings.scope);
      scope = opened;
      runForEffect(async () => {
        await opened.reset();
        // The page's tag must name a scope even in a test that injects nothing.
        if (opened.id !== "default") await opened.inject({});
      });
      if (opened.id !== (tagOf(Cypress.config("userAgent")) ?? "default")) {
        const domain = new URL(opened.url).hostname;
        cy.setCookie("sse_chaos_scope", opened.id, { domain, log: false });
      }
    });
  }

  beforeEach(openScope);
  // Otherwise the last test's faults would stay on the proxy.
  after(() => {
    if (scope) openScope();
  });

  Cypress.Commands.add("injectChaos", (profile) => {
    show("injectChaos", profile);
    return runForEffect(() => current().inject(profile));
  });
  Cypress.Commands.add("removeChaos", () => runForEffect(() => current().remove()));
  Cypress.Commands.add("assertChaosMatched", () => runForEffect(() => current().assertMatched()));
  Cypress.Commands.add("getChaosSeed", () => run(() => current().seed()));
  Cypress.Commands.add("getChaosRequest", (id) => run(() => current().request(id)));
  Cypress.Commands.add("getFrozenChaos", () => run(() => current().frozen()));
  Cypress.Commands.add("triggerChaos", (rule, wait) => {
    show("triggerChaos", rule);
    return run(() => current().trigger(rule, wait), wait);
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

/**
 * @param {CypressOptions} options
 * @param {(settings: CypressOptions) => void} use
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
    });
  };
  // `cy.env` replaces `Cypress.env`, which a project can turn off, from Cypress 15.10.
  if (typeof cy.env === "function") cy.env(Object.values(VARIABLES), { log: false }).then(useEnv);
  else useEnv(Cypress.env());
}

module.exports = { registerChaosCommands };
