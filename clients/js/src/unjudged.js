"use strict";
// `injectChaos` is not told when a test ends. So the verdict on a page is read at the first of
// these: `removeChaos`, the call that closes the page or its browser, and the end of the process.

const { spawnSync } = require("node:child_process");
const { createClient } = require("./client");
const { readVerdict } = require("./verdict");

/** @import { ChaosScope, ClientOptions } from "../types" */
/** @import { Verdict } from "./verdict" */

/**
 * @typedef {object} Injection
 * @property {ChaosScope} scope
 * @property {ClientOptions} proxy Where the scope's proxy is.
 * @property {boolean} [strict]
 * @property {() => Promise<unknown>} [settled] Resolves once a hunt has judged the page.
 * @property {string} [callers] The stack of the `injectChaos` call, which points at the test.
 */
/** @typedef {(scope: ChaosScope, verdict: Verdict) => Promise<boolean>} Report */
/** @typedef {[owner: object, method: string]} Closer */

/** @type {Map<Injection, { closers: Closer[], report?: Report }>} */
const unjudged = new Map();
/** @type {Set<Error>} The failures that a runner may have swallowed. */
const runFailures = new Set();
/** @type {WeakSet<object>} The `close` methods that already wait for verdicts. */
const wrappers = new WeakSet();

/**
 * @param {Injection} injection
 * @param {Closer[]} closers The methods that end the page.
 * @param {Report} [report] Hands the verdict to the running test, and says whether there was one.
 */
function awaitVerdict(injection, closers, report) {
  if (!process.listeners("exit").includes(atExit)) process.on("exit", atExit);
  unjudged.set(injection, { closers, report });
  for (const closer of closers) judgeBefore(closer);
}

/** @param {Injection} injection */
const isUnjudged = (injection) => unjudged.has(injection);

/**
 * Reads the verdict, once. It throws the failure, unless the runner took it.
 * @param {Injection} injection
 */
async function judge(injection) {
  const waiting = unjudged.get(injection);
  if (!waiting) return;
  unjudged.delete(injection);
  await injection.settled?.();
  const { failure, warning } = await readVerdict(injection.scope, injection.strict);
  if (failure) failure.stack = `${failure}\n${injection.callers}`;
  if (await waiting.report?.(injection.scope, { failure, warning })) return;
  if (failure) throw failure;
  if (warning) console.warn(warning);
}

/** @param {Error} failure */
const failRun = (failure) => void runFailures.add(failure);

/**
 * No runner waits for a `close` listener, so the method itself is made to wait for the verdicts.
 * @param {Closer} closer
 */
function judgeBefore([owner, method]) {
  const close = Reflect.get(owner, method);
  if (wrappers.has(close)) return;
  /** @param {unknown[]} args */
  const wrapper = async (...args) => {
    const due = [...unjudged]
      .filter(([, { closers }]) => closers.some(([each]) => each === owner))
      .map(([injection]) => injection);
    const outcomes = await Promise.allSettled(due.map(judge));
    const failures = outcomes.flatMap((each) => (each.status === "rejected" ? each.reason : []));
    failures.forEach(failRun); // since clean-up code often ignores an error of `close`
    const result = await close.apply(owner, args);
    await Promise.allSettled(due.map(({ scope }) => scope.reset({ dropAudit: true })));
    if (failures.length > 0) throw failures[0];
    return result;
  };
  wrappers.add(wrapper);
  Reflect.set(owner, method, wrapper);
}

/**
 * Nothing asynchronous runs any more, so a child process reads each verdict that is still due.
 * @param {number} code
 */
function atExit(code) {
  if (code !== 0) return;
  for (const failure of runFailures) console.error(failure.stack);
  if (runFailures.size > 0) process.exitCode = 1;
  for (const { scope, ...rest } of unjudged.keys()) {
    const env = { ...process.env, SSE_CHAOS_INJECTION: JSON.stringify({ id: scope.id, ...rest }) };
    const { status, stderr } = spawnSync(process.execPath, [__filename], { env, encoding: "utf8" });
    if (stderr) console.error(stderr);
    if (status !== 0) process.exitCode = 1;
  }
}

/** @param {Omit<Injection, "scope"> & { id: string }} injection */
async function judgeInChild({ id, proxy, strict, callers }) {
  const scope = createClient(proxy).scope(id);
  const { failure, warning } = await readVerdict(scope, strict);
  await scope.reset({ dropAudit: true }).catch(() => {});
  process.stderr.write(failure ? `${failure}\n${callers}` : (warning ?? ""));
  process.exitCode = failure ? 1 : 0;
}

if (require.main === module) judgeInChild(JSON.parse(String(process.env.SSE_CHAOS_INJECTION)));

module.exports = { awaitVerdict, failRun, isUnjudged, judge };
