"use strict";

const { createClient } = require("../client");
const { describeProblems } = require("../describe");
const { ChaosError } = require("../error");
const { readEvidence } = require("../evidence");
const { randomSeed, repeatText } = require("../seed");
const { tagOf } = require("../tag");
const { hiddenFaults } = require("./hidden");
const { run, runForEffect } = require("./queue");
const { fetchByRequest } = require("./request");
const { withSettings } = require("./settings");
const { PRINT_TASK } = require("./variables");

/** @import { ChaosScope, CypressOptions, ProfileSource } from "../../types/cypress" */

const OPT_IN = "With registerChaosCommands({ strict: true }), this would fail the test.";
const OUTSIDE = "Call the sse-chaos commands in a test or in beforeEach, not in before.";

/**
 * A runner's one scope, from test to test: it starts each test clean, and judges it when it ends.
 * A runner has one browser and one User-Agent, so it cannot have a scope for each test.
 */
class Lifecycle {
  #options;
  /** @type {ChaosScope | undefined} */
  #scope;
  /** @type {unknown} Why there is no scope. Only a test that uses a command fails with it. */
  #failure;
  #canPrint = false;
  #seed = 0;
  #anyTestBegun = false;
  /** True from an injection until the audit of it. */
  #unaudited = false;
  #injected = false;
  /** @type {WeakSet<object>} Test bodies that already end with the audit. */
  #audited = new WeakSet();

  /** @param {CypressOptions} options */
  constructor(options) {
    this.#options = options;
  }

  get scope() {
    if (!this.#anyTestBegun) throw new ChaosError("bad_argument", OUTSIDE);
    if (!this.#scope) throw this.#failure;
    return this.#scope;
  }

  /**
   * Empties the scope, and makes it if need be: a tag that names no scope gets a 502.
   * @param {{ keepOpen?: boolean }} [reset]
   */
  open(reset) {
    withSettings(this.#options, ({ seed, canPrint, ...settings }) => {
      this.#canPrint = canPrint;
      if (seed !== undefined) this.#seed = seed;
      const scope = createClient({ ...settings, fetch: fetchByRequest }).scope(settings.scope);
      runForEffect(async () => {
        try {
          await scope.reset(reset);
          if (scope.id !== "default") await scope.inject({});
          this.#scope = scope;
        } catch (error) {
          [this.#scope, this.#failure] = [undefined, error];
        }
      });
      if (scope.id !== (tagOf(Cypress.config("userAgent")) ?? "default")) {
        const domain = new URL(scope.url).hostname;
        cy.setCookie("sse_chaos_scope", scope.id, { domain, log: false });
      }
    });
  }

  /** @param {Mocha.Test} test */
  beginTest(test) {
    if (this.#injected) this.#warn(`The faults that a hook injected end here. ${OUTSIDE}`);
    this.#anyTestBegun = true;
    this.#injected = this.#unaudited = false;
    if (!Cypress.currentRetry || !this.#seed) this.#seed = randomSeed();
    this.open({ keepOpen: Cypress.config("testIsolation") === false });
    if (this.#options.strict) this.#auditAtEndOf(test);
  }

  /** @param {ProfileSource} profile */
  inject(profile) {
    return run(() => this.scope.inject(profile, { defaultSeed: this.#seed })).then(
      ({ rules, seed }) => {
        this.#injected = this.#unaudited = true;
        // Not the profile itself, which may hold a secret, and the command log is in screenshots.
        const message = `${rules.map(({ name }) => name).join(", ") || "no rules"} (seed ${seed})`;
        Cypress.log({ name: "injectChaos", message });
        for (const warning of hiddenFaults(rules)) this.#warn(warning);
        return cy.wrap(null, { log: false });
      },
    );
  }

  /** @param {Mocha.Test} test */
  endTest(test) {
    const injected = this.#injected;
    this.#injected = false;
    if (!injected) return;
    if (test.state === "failed") this.#saveEvidence(test);
    if (!test.isPending()) this.#audit({ fail: test.state !== "failed" });
    // Otherwise the faults would reach the next suite's `before` hook.
    runForEffect(() => this.scope.remove().catch(() => {}));
  }

  /**
   * A failure in `afterEach` would skip the rest of the spec, so the audit becomes the test's last
   * command. A test that returns a promise or takes `done` cannot be given one, and fails in the hook.
   * @param {Mocha.Test} test
   */
  #auditAtEndOf(test) {
    const body = /** @type {(() => unknown) | undefined} */ (test.fn);
    if (!body || body.length > 0 || this.#audited.has(body)) return;
    const queueAudit = () => cy.then(() => this.#audit({ fail: true }));
    test.fn = function () {
      const result = body.call(this);
      if (result !== undefined && !Cypress.isCy(result)) return result;
      queueAudit();
      return undefined;
    };
    this.#audited.add(test.fn);
  }

  /** @param {{ fail: boolean }} outcome Whether `strict` may still fail the test. */
  #audit({ fail }) {
    if (!this.#unaudited) return;
    this.#unaudited = false;
    if (fail && this.#options.strict) {
      runForEffect(() => this.scope.assertApplied());
      return;
    }
    run(() => this.scope.audit().catch(() => ({ problems: [] }))).then(({ problems }) => {
      if (problems.length > 0) this.#warn(describeProblems(problems) + (fail ? `\n${OPT_IN}` : ""));
    });
  }

  /**
   * Writes the files beside the test's screenshot, which CI is likely to keep already.
   * @param {Mocha.Test} test
   */
  #saveEvidence(test) {
    const title = test
      .fullTitle()
      .replace(/[^\p{L}\p{N}]+/gu, "-")
      .slice(0, 60);
    // Two titles may differ only in what was cut or replaced.
    const name = `${title}-${Date.now().toString(36)}`;
    const folder = `${Cypress.config("screenshotsFolder") || "cypress/screenshots"}/${Cypress.spec.name}/${name}`;
    const variable = this.#canPrint ? "SSE_CHAOS_SEED" : "CYPRESS_SSE_CHAOS_SEED";
    const command = ["npx", "cypress", "run", "--spec", Cypress.spec.relative];
    const repeat = repeatText(`${variable}=${this.#seed}`, command);
    run(() => readEvidence(this.scope)).then((parts) => {
      for (const { name, body } of [...parts, { name: "chaos-repeat", body: repeat }]) {
        cy.writeFile(`${folder}/${name}`, body, { log: false });
      }
      this.#warn(`${repeat}\nThe seed, log, frozen profile and timeline are in ${folder}`);
    });
  }

  /**
   * `cypress run` shows the command log to nobody, so the text goes to the terminal too.
   * @param {string} message
   */
  #warn(message) {
    Cypress.log({ name: "sse-chaos", message });
    if (this.#canPrint) cy.task(PRINT_TASK, `sse-chaos: ${message}`, { log: false });
  }
}

module.exports = { Lifecycle };
