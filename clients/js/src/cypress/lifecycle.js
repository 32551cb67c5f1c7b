"use strict";
// Cypress has one browser and one User-Agent for a whole run, so all its tests use one scope. These
// hooks empty the scope before each test, and read the proxy's verdict when the test ends.

const { createClient } = require("../client");
const { badArgument } = require("../error");
const { readEvidence } = require("../evidence");
const { randomSeed, repeatText } = require("../seed");
const { tagOf } = require("../tag");
const { readVerdict } = require("../verdict");
const { hiddenFaults } = require("./hidden");
const { awaitSettled, observe } = require("./observer");
const { fetchByRequest, run, runForEffect } = require("./queue");
const { PRINT_TASK, settingsOf, withVariables } = require("./settings");

/** @import { ChaosScope, CypressOptions, ProfileSource } from "../../types/cypress" */

const OUTSIDE = "Call the sse-chaos commands in a test or in beforeEach, not in before.";

/** @type {ReturnType<typeof settingsOf>} */
let settings;
/** @type {ChaosScope | Error} Only a test that uses a command fails for want of a scope. */
let scope;
let anyTestBegun = false;
let seed = 0;
let injected = false;
/** True from an injection until the audit of it. */
let unaudited = false;
/** @type {WeakSet<object>} Test bodies that already end with the audit. */
const audited = new WeakSet();

function current() {
  if (!anyTestBegun) throw badArgument(OUTSIDE);
  if (scope instanceof Error) throw scope;
  return scope;
}

/** @param {CypressOptions} options */
function addHooks(options) {
  before(() => {
    empty(options, { keepOpen: true });
    cy.then(() => observe(settings.observer));
  });
  beforeEach(function () {
    if (injected) warn(`The faults that a hook injected end here. ${OUTSIDE}`);
    anyTestBegun = true;
    injected = unaudited = false;
    if (!Cypress.currentRetry || !seed) seed = randomSeed();
    // The scope must keep its port. Cypress reruns the hooks and the test when it visits a new
    // origin, so a new port from each reset would make it reload for ever.
    empty(options, { keepOpen: true });
    if (options.strict !== false) auditAtEndOf(/** @type {Mocha.Test} */ (this.currentTest));
  });
  afterEach(function () {
    const test = /** @type {Mocha.Test} */ (this.currentTest);
    awaitSettled();
    if (!injected) return;
    injected = false;
    if (test.state === "failed") saveEvidence(test);
    if (!test.isPending()) audit(test.state !== "failed" && options.strict);
    // Otherwise the faults would reach the next suite's `before` hook.
    runForEffect(() => current().remove().catch(() => {}));
  });
  // Otherwise the last test's streams would stay open on the proxy.
  after(() => empty(options));
}

/**
 * Empties the scope. It also makes it if need be, since a tag that names no scope gets a 502.
 * @param {CypressOptions} options
 * @param {{ keepOpen?: boolean }} [reset]
 */
function empty(options, reset) {
  withVariables((env) => {
    settings = settingsOf(options, env);
    seed = settings.seed ?? seed;
    const own = createClient({ ...settings.proxy, fetch: fetchByRequest }).scope(settings.scope);
    runForEffect(async () => {
      try {
        await own.reset({ ...reset, dropAudit: true });
        if (own.id !== "default") await own.inject({});
        scope = own;
      } catch (error) {
        scope = /** @type {Error} */ (error);
      }
    });
    if (own.id !== (tagOf(Cypress.config("userAgent")) ?? "default")) {
      cy.setCookie("sse_chaos_scope", own.id, { domain: new URL(own.url).hostname, log: false });
    }
  });
}

/** @param {ProfileSource} profile */
function inject(profile) {
  // Without `no-transform`, Cypress's own proxy would gzip a stream, and so buffer it.
  const options = { defaultSeed: seed, holdAudit: true, noTransform: true };
  return run(() => current().inject(profile, options)).then(({ rules, seed }) => {
    injected = unaudited = true;
    // The command log appears in screenshots, so it omits the profile, which may hold a secret.
    const message = `${rules.map(({ name }) => name).join(", ") || "no rules"} (seed ${seed})`;
    Cypress.log({ name: "injectChaos", message });
    for (const warning of hiddenFaults(rules)) warn(warning);
    return cy.wrap(null, { log: false });
  });
}

/** @type {ChaosScope["trigger"]} */
function trigger(rule, options) {
  injected = unaudited = true;
  return current().trigger(rule, options);
}

/**
 * A failure in `afterEach` would skip the rest of the spec, so the audit becomes the test's last
 * command. A test that returns a promise or takes `done` cannot be given one, and fails in the hook.
 * @param {Mocha.Test} test
 */
function auditAtEndOf(test) {
  const body = /** @type {(() => unknown) | undefined} */ (test.fn);
  if (!body || body.length > 0 || audited.has(body)) return;
  test.fn = function () {
    const result = body.call(this);
    if (result !== undefined && !Cypress.isCy(result)) return result;
    cy.then(() => audit());
    return undefined;
  };
  audited.add(test.fn);
}

/** @param {boolean} [strict] */
function audit(strict) {
  if (!unaudited) return;
  unaudited = false;
  run(() => readVerdict(current(), strict)).then(({ failure, warning }) => {
    if (failure) throw failure;
    if (warning) warn(warning);
  });
}

/**
 * Writes the files beside the test's screenshot, which CI is likely to keep already.
 * @param {Mocha.Test} test
 */
function saveEvidence(test) {
  const title = test
    .fullTitle()
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .slice(0, 60);
  // Two titles may differ only in what was cut or replaced.
  const name = `${title}-${Date.now().toString(36)}`;
  const folder = `${Cypress.config("screenshotsFolder") || "cypress/screenshots"}/${Cypress.spec.name}/${name}`;
  const variable = settings.canPrint ? "SSE_CHAOS_SEED" : "CYPRESS_SSE_CHAOS_SEED";
  const command = ["npx", "cypress", "run", "--spec", Cypress.spec.relative];
  const repeat = repeatText(seed, command, { platform: Cypress.platform, variable });
  run(() => readEvidence(current())).then((parts) => {
    for (const { name, body } of [...parts, { name: "chaos-repeat", body: repeat }]) {
      cy.writeFile(`${folder}/${name}`, body, { log: false });
    }
    warn(`${repeat}\nThe seed, log, frozen profile and timeline are in ${folder}`);
  });
}

/**
 * `cypress run` shows the command log to nobody, so the text goes to the terminal too.
 * @param {string} message
 */
function warn(message) {
  Cypress.log({ name: "sse-chaos", message });
  if (settings.canPrint) cy.task(PRINT_TASK, `sse-chaos: ${message}`, { log: false });
}

module.exports = { addHooks, current, inject, trigger };
