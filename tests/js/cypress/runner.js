// A stand-in for the Cypress driver, with the parts of its documented behaviour that the commands
// rely on:
//  - commands are queued, and those queued by a running command or callback run next;
//  - a callback may return a promise or queue commands, never both;
//  - a query answers synchronously, queues nothing, and is retried with its assertions until the timeout;
//  - a command that waits for an element, and the promise of a `then`, get 4 s unless told otherwise;
//  - `before` hooks run once, ahead of `beforeEach`, and a failing hook ends the spec;
//  - a task that nobody registered, or that returns undefined, fails the test;
//  - cy.request leaves from Node, with no Origin but the browser's User-Agent, and parses a JSON answer;
//  - `window:before:load` gives the app's window ahead of its scripts, with `Cypress` set on it;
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

async function request({ url, method, headers, body, failOnStatusCode = true }, userAgent) {
  if (userAgent) headers = { "user-agent": userAgent, ...headers };
  const response = await fetch(url, { method, headers, body });
  if (failOnStatusCode && !response.ok) throw new Error(`cy.request() failed on ${url}`);
  const json = response.headers.get("content-type")?.startsWith("application/json");
  return { status: response.status, body: await (json ? response.json() : response.text()) };
}

/** Rejects as Cypress does when a promise outlasts its command's timeout. */
async function within(timeout, promise) {
  const late = sleep(timeout, undefined, { ref: false }).then(() => {
    throw new Error(`cy.then() timed out after waiting ${timeout}ms`);
  });
  return Promise.race([promise, late]);
}

/**
 * `page` is a Puppeteer page, for specs that visit one. `legacyEnv` offers `Cypress.env` in place
 * of `cy.env`. `tasks` are those that `setupNodeEvents` registered. With `framed`, the app is in a
 * frame, as it is in Cypress.
 */
export function createRunner({ env = {}, config = {}, page, legacyEnv, tasks = {}, platform, framed }) {
  const settings = {
    defaultCommandTimeout: 4000,
    screenshotsFolder: "cypress/screenshots",
    testIsolation: true,
    responseTimeout: 30_000,
    userAgent: null,
    ...config,
  };
  const queue = [];
  let insertAt = 0;
  const cy = { now: (name, options) => ({ request })[name](options, settings.userAgent) };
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

  enqueue("command", "then", (subject, ...args) => {
    const result = args.at(-1)(subject);
    if (result === chain || !result?.then) return result;
    return within(args.at(-2)?.timeout ?? settings.defaultCommandTimeout, result);
  });
  enqueue("assertion", "should");
  if (!legacyEnv)
    add("env", async (names) => Object.fromEntries(names.map((name) => [name, env[name]])));
  add("setCookie", (name, value, { domain }) => page.setCookie({ name, value, domain }));
  const listeners = [];
  let app = page;
  add("visit", async (path) => {
    const scripts = ["globalThis.Cypress = {}"];
    const window = {
      eval: (script) => void scripts.push(script),
      [Symbol.for("sse-chaos")]: {
        get settled() {
          return app.evaluate('globalThis[Symbol.for("sse-chaos")]?.settled');
        },
      },
    };
    for (const listener of listeners) listener(window);
    const url = new URL(path, settings.baseUrl).href;
    if (framed) {
      await page.goto(new URL("/__/", url).href);
      await page.evaluate('document.body.innerHTML = "<iframe width=700 height=500></iframe>"');
      app = await (await page.$("iframe")).contentFrame();
    }
    await page.evaluateOnNewDocument(scripts.join(";\n"));
    await app.goto(url);
  });
  add("get", (selector, { timeout = settings.defaultCommandTimeout } = {}) =>
    app.waitForSelector(selector, { visible: true, timeout }),
  );
  add("wrap", async (value) => value);
  add("request", (url) => request(typeof url === "string" ? { url } : url, settings.userAgent));
  const files = {};
  add("writeFile", async (name, text) => void (files[name] = text));
  add("task", async (name, argument) => {
    if ((await tasks[name]?.(argument)) === undefined) throw new Error(`cy.task('${name}') failed`);
  });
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

  let currentTest;

  /** Runs a test or hook, and resolves to its last subject. */
  async function run(body) {
    queue.length = insertAt = 0;
    body.call({ currentTest }, cy);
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

  const [tests, logged] = [[], []];
  const hooks = { before: [], beforeEach: [], afterEach: [], after: [] };
  const Cypress = {
    Commands: { add, addQuery },
    config: (key) => settings[key],
    platform,
    on: (event, listener) => ({ "window:before:load": listeners })[event].push(listener),
    isCy: (value) => value === chain,
    log: ({ message }) => void logged.push(String(message)),
    spec: { name: "chat.cy.js", relative: "cypress/e2e/chat.cy.js" },
  };
  if (legacyEnv) Cypress.env = () => env;
  const context = vm.createContext({
    ...{ cy, Cypress, expect, URL, Response, TextDecoder, AbortSignal },
    fetch: () => Promise.reject(new TypeError("Failed to fetch")),
    describe: (_title, body) => body(),
    it: (_title, body) => tests.push(body),
    ...Object.fromEntries(
      Object.keys(hooks).map((name) => [name, (hook) => hooks[name].push(hook)]),
    ),
  });

  async function runHooks(list) {
    for (const hook of list) await run(hook);
  }

  async function endTest() {
    if (currentTest) await runHooks(hooks.afterEach);
    currentTest = undefined;
  }

  return {
    tests,
    /** The messages of the command log. */
    logged,
    /** What cy.writeFile wrote, by path. */
    files,
    load: (script) => vm.runInContext(script, context),
    before: (hook) => hooks.before.push(hook),
    /** Goes on with the current test. */
    run,
    /** Starts a test, or its retry of that number. It lasts until `endTest` or the next test. */
    async test(body, retry = 0) {
      await endTest();
      await runHooks(hooks.before.splice(0));
      Cypress.currentRetry = retry;
      const test = { fn: () => body(cy), fullTitle: () => "chat: a/b", isPending: () => false };
      currentTest = test;
      await runHooks(hooks.beforeEach);
      test.state = "failed";
      const subject = await run(() => test.fn());
      test.state = "passed";
      return subject;
    },
    endTest,
    async finish() {
      await endTest();
      await runHooks(hooks.after);
    },
  };
}
