"use strict";
// A Playwright worker runs the hunted test once. It starts early, and waits here for its turn.

const { once } = require("node:events");
const http = require("node:http");
const { createRequire } = require("node:module");
const { text } = require("node:stream/consumers");
const { MessageChannel, Worker, receiveMessageOnPort } = require("node:worker_threads");

// A config is loaded with no chance to await, so a thread listens while the worker sleeps.
const LISTENER = `
  const { port, hello, told, woken } = require("node:worker_threads").workerData;
  const tell = (line) => {
    told.postMessage(line);
    Atomics.store(woken, 0, 1);
    Atomics.notify(woken, 0);
  };
  const socket = require("node:net").connect(port, "127.0.0.1").on("close", () => tell("{}"));
  socket.write(hello);
  require("node:readline").createInterface(socket).on("line", tell).on("error", () => {});
`;

/** Returns once the hunt has set the run's faults, with the address of a running browser if any. */
function joinRun(plan, job) {
  const { port1: heard, port2: told } = new MessageChannel();
  const woken = new Int32Array(new SharedArrayBuffer(4));
  const hello = `${JSON.stringify({ key: plan.key, type: "ready", job, pid: process.pid })}\n`;
  const workerData = { port: plan.port, hello, told, woken };
  new Worker(LISTENER, { eval: true, execArgv: [], env: {}, workerData, transferList: [told] }).unref();
  Atomics.wait(woken, 0, 0);
  const order = JSON.parse(receiveMessageOnPort(heard).message);
  if (order.type !== "run") process.exit();

  const contexts = watchContexts(createRequire(plan.cli)("playwright-core"));
  heard.on("message", () => {
    for (const page of contexts.flatMap((context) => context.pages())) page.close({ reason: ENDED }).catch(() => {});
  });
  heard.unref();
  return order.browser ?? undefined;
}

const ENDED = "sse-chaos hunt ended the run.";

/** Lists the test's contexts, and keeps each one open until its pages have been judged. */
function watchContexts(playwright) {
  const contexts = [];
  const judged = (page) => page.evaluate(() => globalThis[Symbol.for("sse-chaos")]?.settled).catch(() => {});
  const watch = async (context) => {
    contexts.push(context);
    // For the pages whose HTML does not pass the proxy. A first `fetch` would cost each run 0.1 s.
    const [script] = await once(http.get(process.env.SSE_CHAOS_OBSERVER), "response");
    await context.addInitScript(await text(script));
    const close = context.close.bind(context);
    context.close = (...args) => Promise.all(context.pages().map(judged)).then(() => close(...args));
  };
  for (const type of [playwright.chromium, playwright.firefox, playwright.webkit]) {
    for (const start of ["launch", "connect"]) after(type, start, (browser) => after(browser, "newContext", watch));
  }
  return contexts;
}

function after(owner, method, use) {
  const original = owner[method].bind(owner);
  owner[method] = async (...args) => {
    const result = await original(...args);
    await use(result);
    return result;
  };
}

module.exports = { joinRun };
