"use strict";
// Makes the user's Playwright config into the hunt's. It is loaded just before theirs, in the runner
// and again in each worker.

const path = require("node:path");
const { joinRun } = require("./worker.cjs");

const plan = JSON.parse(process.env.SSE_CHAOS_RUNNER);
const number = plan.test ? Number(process.env.TEST_PARALLEL_INDEX ?? 0) : plan.job;
const job = plan.jobs[number];
Object.assign(process.env, job.env);
// The reporter sets this once the projects that the test depends on have run.
const browser = process.env.SSE_CHAOS_WAIT && process.env.TEST_WORKER_INDEX ? joinRun(plan, number) : undefined;

function configure(given) {
  const config = given.default ?? given;
  const projects = (config.projects ?? [{}]).map((project) => ({
    ...project,
    retries: 0,
    use: throughProxy({ ...config.use, ...project.use }),
  }));
  const reporter = [[path.join(__dirname, "reporter.cjs")], ["line"]];
  // One test at a time, so that each request is known to be that test's.
  const whole = { ...config, projects, reporter, workers: 1, maxFailures: 0, updateSnapshots: "none" };
  if (!plan.test) return whole;
  const narrowed = oneTest(projects, config.name);
  return { ...whole, projects: narrowed, workers: plan.jobs.length, shard: null, globalTimeout: 0, preserveOutput: "never" };
}

/** Chromium keeps the app's address, and finds the proxy there. Other browsers get a new base URL. */
function throughProxy(use) {
  const own = use.launchOptions?.args ?? [];
  const proxy = use.proxy ?? job.proxy ?? undefined;
  const routed = { ...use, ...(proxy && { proxy }), ...(job.proxy && { ignoreHTTPSErrors: true }) };
  if ((use.browserName ?? use.defaultBrowserType ?? "chromium") === "chromium") {
    // Chromium reads only the last of a repeated switch.
    const args = job.switches.map((added) => {
      const name = added.slice(0, added.indexOf("=") + 1);
      return [added, ...own.filter((arg) => arg.startsWith(name)).map((arg) => arg.slice(name.length))].join();
    });
    return { ...routed, launchOptions: { ...use.launchOptions, args: [...own, ...args] } };
  }
  const app = plan.apps.find((origin) => `${use.baseURL}/`.startsWith(`${origin}/`));
  return app ? { ...routed, baseURL: use.baseURL.replace(app, job.env.SSE_CHAOS_URL) } : routed;
}

/** The test, over and over, after the projects that it depends on. */
function oneTest(projects, usualName) {
  const [name, file, ...titles] = plan.test;
  const nameOf = (project) => project.name ?? usualName ?? "";
  const hunted = projects.find((project) => nameOf(project) === name);
  const needed = new Set(hunted?.dependencies);
  for (const each of needed) {
    const { dependencies = [], teardown } = projects.find((project) => project.name === each) ?? {};
    for (const next of [...dependencies, teardown ?? each]) needed.add(next);
  }
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const tags = "( @\\S+)*";
  const title = [path.basename(file), ...titles].map(literal).join(`${tags} `);
  const quiet = { trace: "off", video: "off", screenshot: "off" };
  const connect = browser && { connectOptions: { wsEndpoint: browser } };
  return projects.map((project) => {
    if (needed.has(project.name)) return project;
    if (project !== hunted) return { ...project, testMatch: [], dependencies: [], teardown: undefined };
    return {
      ...project,
      testMatch: RegExp(`[\\\\/]${file.split("/").map(literal).join("[\\\\/]")}$`),
      grep: RegExp(`(^|[ \\\\/])${title}${tags}$`),
      repeatEach: plan.repeats,
      workers: undefined,
      use: { ...project.use, ...quiet, ...connect },
    };
  });
}

module.exports = configure;
