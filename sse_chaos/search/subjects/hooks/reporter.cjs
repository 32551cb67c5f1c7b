"use strict";
// Tells the hunt of each test that ends. While one test is repeated, it also keeps a browser running
// for each job, since Playwright starts a new worker for each repeat.

const { createRequire } = require("node:module");
const net = require("node:net");
const path = require("node:path");

const plan = JSON.parse(process.env.SSE_CHAOS_RUNNER);
const MOST_OUTPUT = 1 << 16;
let rootDir;

class Reporter {
  #socket = net.connect(plan.port, "127.0.0.1");
  #servers = [];
  #isEnding = false;
  #preparing = 0; // the tests that must run before the hunted one
  #helpers = new Set(); // the projects that only prepare or clean up for others

  constructor() {
    this.#send({ type: "hello", litter: plan.config });
    // The socket closes, and nobody reads our output any more, if the hunt is killed.
    for (const event of ["data", "close"]) this.#socket.on(event, () => this.#quit());
    for (const stream of [this.#socket, process.stdout, process.stderr]) stream.on("error", () => {});
    this.#socket.unref();
  }

  onBegin(config, suite) {
    rootDir = config.rootDir;
    this.#helpers = new Set(config.projects.flatMap((project) => [...project.dependencies, project.teardown]));
    if (!plan.test) return;
    const teardowns = config.projects.map((project) => project.teardown);
    const tests = suite.allTests().filter((test) => !teardowns.includes(idOf(test)[0]));
    const hunted = tests.filter((test) => idOf(test)[0] === plan.test[0]);
    if (hunted.length === 0) return;
    this.#countDown(tests.length - hunted.length);
    const launched = plan.jobs.map((job) => this.#launch(hunted[0].parent.project().use, job).catch(() => null));
    Promise.all(launched).then((browsers) => this.#send({ type: "begin", browsers: { ...browsers } }));
  }

  onTestEnd(test, result) {
    if (this.#preparing) return this.#countDown(this.#preparing - 1);
    const counts = test.expectedStatus === "passed" && result.status !== "skipped";
    const errors = result.errors.flatMap((error) => [error.stack ?? error.message ?? error.value, error.snippet]);
    this.#send({
      type: "ended",
      job: result.parallelIndex,
      test: idOf(test),
      passed: counts ? result.status === "passed" : null,
      prepares: this.#helpers.has(idOf(test)[0]),
      started: result.startTime.getTime() / 1000,
      seconds: result.duration / 1000,
      output: [result.stdout.join(""), result.stderr.join(""), ...errors].join("\n").slice(-MOST_OUTPUT),
    });
  }

  async onEnd() {
    this.#isEnding = true;
    await Promise.allSettled(this.#servers.map((server) => server.close()));
    this.#socket.ref();
    if (this.#socket.writable) await new Promise((resolve) => this.#socket.end(resolve));
    this.#socket.unref();
  }

  /** As at Ctrl-C, Playwright stops its web server and runs its global teardown. */
  #quit() {
    if (!this.#isEnding) process.emit("SIGINT");
    this.#isEnding = true;
  }

  #countDown(left) {
    this.#preparing = left;
    if (!left) process.env.SSE_CHAOS_WAIT = "1"; // for the workers that start from now on
  }

  /** The address of a browser like the project's, or null if each worker must start its own. */
  async #launch(use, job) {
    if (!plan.shareBrowser || use.connectOptions) return null;
    const first = plan.jobs[0].switches;
    const forJob = (arg) => first.reduce((text, added, n) => text.replace(added, job.switches[n]), arg);
    const type = createRequire(plan.cli)("playwright-core")[use.browserName ?? use.defaultBrowserType ?? "chromium"];
    const { headless = use.launchOptions?.headless, channel = use.launchOptions?.channel } = use;
    const args = use.launchOptions?.args?.map(forJob);
    const options = { ...use.launchOptions, args, headless, channel, host: "127.0.0.1", handleSIGINT: false };
    const server = await type.launchServer(options);
    this.#servers.push(server);
    return server.wsEndpoint();
  }

  #send(message) {
    this.#socket.write(`${JSON.stringify({ key: plan.key, ...message })}\n`);
  }
}

/** The project, the file within the project's folder, and the titles. */
function idOf(test) {
  const [, project, file, ...titles] = test.titlePath();
  const inProject = path.relative(test.parent.project().testDir, path.resolve(rootDir, file));
  return [project, inProject.replaceAll(path.sep, "/"), ...titles.filter(Boolean)];
}

module.exports = Reporter;
