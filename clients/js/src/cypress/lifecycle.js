"use strict";

const { createClient } = require("../client");
const { ChaosError } = require("../error");
const { readEvidence } = require("../evidence");
const { randomSeed, repeatText } = require("../seed");
const { tagOf } = require("../tag");
const { readVerdict } = require("../verdict");
const { hiddenFaults } = require("./hidden");
const { run, runForEffect } = require("./queue");
const { fetchByRequest } = require("./request");
const { withSettings } = require("./settings");
const { PRINT_TASK } = require("./variables");

/** @import { ChaosScope, CypressOptions, LiveOptions, ProfileSource, TriggerRule } from "../../types/cypress" */

const OUTSIDE = "Call the sse-chaos commands in a test or in beforeEach, not in before.";

/**
 * Cypress has one browser and one User-Agent for a whole run, so all its tests use one scope. This
 * empties the scope before each test, and reads the proxy's verdict when the test ends.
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
   * Empties the scope. It also makes it if need be, since a tag that names no scope gets a 502.
   * @param {{ keepOpen?: boolean }} [reset]
   */
  open(reset) {
    withSettings(this.#options, ({ seed, canPrint, scope: id, url, controlUrl, token }) => {
      this.#canPrint = canPrint;
      if (seed !== undefined) this.#seed = seed;
      const scope = createClient({ url, controlUrl, token, fetch: fetchByRequest }).scope(id);
      runForEffect(async () => {
        try {
          await scope.reset({ ...reset, dropAudit: true });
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
    // The scope must keep its port. Cypress reruns the hooks and the test when it visits a new
    // origin, so a new port from each reset would make it reload for ever.
    this.open({ keepOpen: true });
    if (this.#options.strict !== false) this.#auditAtEndOf(test);
  }

  /** @param {ProfileSource} profile */
  inject(profile) {
    // Without `no-transform`, Cypress's own proxy would gzip a stream, and so buffer it.
    const options = { defaultSeed: this.#seed, holdAudit: true, noTransform: true };
    return run(() => this.scope.inject(profile, options)).then(
      ({ rules, seed }) => {
        this.#injected = this.#unaudited = true;
        // The command log appears in screenshots, so it omits the profile, which may hold a secret.
        const message = `${rules.map(({ name }) => name).join(", ") || "no rules"} (seed ${seed})`;
        Cypress.log({ name: "injectChaos", message });
        for (const warning of hiddenFaults(rules)) this.#warn(warning);
        return cy.wrap(null, { log: false });
      },
    );
  }

  /**
   * @param {TriggerRule} rule
   * @param {LiveOptions} [options]
   */
  trigger(rule, options) {
    this.#injected = this.#unaudited = true;
    return this.scope.trigger(rule, options);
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

  /** @param {{ fail: boolean }} outcome False for a test that has failed already. */
  #audit({ fail }) {
    if (!this.#unaudited) return;
    this.#unaudited = false;
    run(() => readVerdict(this.scope, fail && this.#options.strict)).then(({ failure, warning }) => {
      if (failure) throw failure;
      if (warning) this.#warn(warning);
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
    const repeat = repeatText(this.#seed, command, { platform: Cypress.platform, variable });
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
