// A stand-in for the Cypress driver, with the parts of its documented behaviour that the commands
// rely on:
//  - commands are queued, and those queued by a running command or callback run next;
//  - a callback may return a promise or queue commands, never both;
//  - a query answers synchronously, queues nothing, and is retried with its assertions until the timeout;
//  - cy.request leaves from Node, with no Origin, and parses a JSON answer;
//  - spec code is bundled and runs with no `process` and no `require`, and its `fetch` is subject to CORS.
// It is not Cypress, and shows nothing about Cypress's own proxy or browser.

import { setTimeout as sleep } from "node:timers/promises";
import vm from "node:vm";
import { expect } from "chai";
import { build } from "vite";

/** A support or spec file as the script that a browser would get. */
export async function bundle(entry) {
  const [{ output }] = await build({
    configFile: false,
    logLevel: "error",
    build: { write: false, minify: false, lib: { entry, formats: ["iife"], name: "spec" } },
  });
  return output[0].code;
}

async function request({ url, method, headers, body, failOnStatusCode = true }) {
  const response = await fetch(url, { method, headers, body });
  if (failOnStatusCode && !response.ok) throw new Error(`cy.request() failed on ${url}`);
  const json = response.headers.get("content-type")?.startsWith("application/json");
  return { status: response.status, body: await (json ? response.json() : response.text()) };
}

/**
 * `page` is a Puppeteer page, for specs that visit one. `legacyEnv` offers `Cypress.env` in place
 * of `cy.env`.
 */
export function createRunner({ env = {}, config = {}, page, legacyEnv = false }) {
  const settings = {
    defaultCommandTimeout: 10_000,
    responseTimeout: 30_000,
    userAgent: null,
    ...config,
  };
  const queue = [];
  let insertAt = 0;
  const cy = { now: (name, ...args) => ({ request })[name](...args) };
  const enqueue = (kind, name, fn) => {
    cy[name] = (...args) => {
      queue.splice(insertAt++, 0, { kind, fn, args });
      return chain;
    };
  };
  // `cy.then` makes `cy` look like a promise, so a chain is told apart by identity.
  const chain = Object.create(cy);
  const add = (name, fn) => enqueue("command", name, (_subject, ...args) => fn(...args));
  const addQuery = (name, fn) => {
    if (cy[name]) throw new Error(`Cypress.Commands.addQuery() cannot overwrite ${name}`);
    enqueue("query", name, fn);
  };

  enqueue("command", "then", (subject, ...args) => args.at(-1)(subject));
  enqueue("assertion", "should");
  if (!legacyEnv)
    add("env", async (names) => Object.fromEntries(names.map((name) => [name, env[name]])));
  add("setCookie", (name, value, { domain }) => page.setCookie({ name, value, domain }));
  add("visit", (path) => page.goto(new URL(path, settings.baseUrl).href));
  add("get", (selector) => page.waitForSelector(selector, { visible: true }));
  enqueue("command", "type", (element, text) => element.type(text));
  enqueue("command", "click", (element) => element.click());

  async function runQuery({ fn, args }) {
    const attributes = { timeout: settings.defaultCommandTimeout };
    const answer = fn.call({ set: (key, value) => (attributes[key] = value) }, ...args);
    const assertions = [];
    while (queue[0]?.kind === "assertion") assertions.push(queue.shift().args[0]);
    const deadline = Date.now() + attributes.timeout;
    for (;;) {
      try {
        const subject = answer();
        if (insertAt > 0 || subject?.then)
          throw new Error("A query must be synchronous and queue nothing");
        for (const assertion of assertions) assertion(subject);
        return subject;
      } catch (error) {
        if (Date.now() > deadline) throw error;
        await sleep(50);
      }
    }
  }

  /** Runs a test or hook, and resolves to its last subject. */
  async function run(body) {
    queue.length = insertAt = 0;
    body(cy);
    let subject;
    while (queue.length > 0) {
      const step = queue.shift();
      insertAt = 0;
      if (step.kind === "query") {
        subject = await runQuery(step);
      } else if (step.kind === "assertion") {
        // `get` has already waited for its element to be visible.
        if (step.args[0] !== "be.visible") step.args[0](subject);
      } else {
        const result = step.fn(subject, ...step.args);
        if (result === chain || result === undefined) continue;
        if (insertAt > 0)
          throw new Error("A command returned a value or promise and also queued commands");
        subject = await result;
      }
    }
    return subject;
  }

  const [tests, beforeHooks, afterHooks] = [[], [], []];
  const Cypress = { Commands: { add, addQuery }, config: (key) => settings[key], log() {} };
  if (legacyEnv) Cypress.env = () => env;
  const context = vm.createContext({
    ...{ cy, Cypress, expect, URL, Response, TextDecoder, AbortSignal },
    fetch: () => Promise.reject(new TypeError("Failed to fetch")),
    describe: (_title, body) => body(),
    it: (_title, body) => tests.push(body),
    beforeEach: (hook) => beforeHooks.push(hook),
    after: (hook) => afterHooks.push(hook),
  });

  return {
    tests,
    load: (script) => vm.runInContext(script, context),
    /** Goes on with the current test. */
    run,
    async test(body) {
      for (const hook of beforeHooks) await run(hook);
      return run(body);
    },
    async finish() {
      for (const hook of afterHooks) await run(hook);
    },
  };
}
