// The package's own way to run the proxy. These tests install its Python dependencies once.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chaosWebServer, startCypressProxy, startProxy } from "sse-chaos";
import { CHROMIUM, skipWithout } from "../browser/harness/chromium.js";
import { packInto, ROOT } from "../browser/harness/package.js";
import { freePort } from "../browser/harness/proxy.js";
import { runCommand } from "./command.js";
import { until } from "./until.js";

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos launch-"));
after(() => fs.rmSync(scratch, { recursive: true }));
const folder = (name) => fs.mkdirSync(path.join(scratch, name)) ?? path.join(scratch, name);
process.env.SSE_CHAOS_CACHE = folder("cache");

const BIN = path.join(ROOT, "node_modules/sse-chaos/bin/sse-chaos.js");
const program = (args, env) => runCommand([process.execPath, BIN, ...args], { env });
const isDown = (url) =>
  fetch(`${url}/__chaos/health`).then(
    () => false,
    () => true,
  );

test("with neither uv nor Python, one message gives the ways", async () => {
  const { code, output } = await program(["--version"], { PATH: folder("empty") });
  assert.equal(code, 2);
  assert.match(output, /Install uv.*Install Python.*Docker image/s);
  assert.doesNotMatch(output, /\n\s+at /);
});

test("init needs no Python, and replaces nothing", async () => {
  const target = path.join(scratch, "starter");
  const init = () => program(["init", target], { PATH: "" });
  assert.match((await init()).stdout, /Run `npx playwright test` in /);
  for (const name of ["chat.spec.ts", "playwright.config.ts"]) {
    const original = path.join(ROOT, "sse_chaos/demo/starter", name);
    assert.deepEqual(fs.readFileSync(path.join(target, name)), fs.readFileSync(original));
    fs.rmSync(path.join(target, name));
  }
  fs.writeFileSync(path.join(target, "playwright.config.mjs"), "mine");
  const { code, output } = await init();
  assert.deepEqual([code, fs.readdirSync(target)], [2, ["playwright.config.mjs"]]);
  assert.match(output, /playwright.config.mjs exists, so nothing was written/);
});

test("a failed install says why, and leaves nothing behind", async () => {
  const env = { SSE_CHAOS_PYTHON: "python3", PIP_NO_INDEX: "1", PIP_FIND_LINKS: scratch };
  const { code, output } = await program(["--version"], env);
  assert.equal(code, 2);
  assert.match(output, /could not set up.*No matching distribution/s);
  assert.deepEqual(fs.readdirSync(process.env.SSE_CHAOS_CACHE), []);
});

test("workers that start together end up with one environment, with no package of our name", async () => {
  const runs = await Promise.all([1, 2].map(() => program(["--version"])));
  for (const { stdout, output } of runs) assert.match(stdout, /^sse-chaos, version/, output);
  const [built, ...others] = fs.readdirSync(process.env.SSE_CHAOS_CACHE);
  assert.deepEqual(others, []);
  const files = fs.readdirSync(path.join(process.env.SSE_CHAOS_CACHE, built), { recursive: true });
  assert.deepEqual(
    files.filter((name) => /sse.chaos/.test(name)),
    [],
  );
});

test("the program's exit code and message come through, with no Python on PATH any more", async () => {
  const { code, output } = await program(["validate", "split-utf9"], { PATH: "" });
  assert.equal(code, 2);
  assert.match(output, /^split-utf9: .*did you mean 'split-utf8'/);
});

test("startProxy gives a client, and stop ends the process", async () => {
  const { url, client, stop } = await startProxy({ demo: true, token: "s3cret", controlPort: 0 });
  const scope = client.newScope();
  await scope.inject({ rules: [{ fault: "close", onNth: 1 }] });
  const text = await (await fetch(`${scope.url}/chat/stream`)).text();
  assert.equal(text.match(/^event: token$/gm).length, 1);
  assert.equal((await fetch(`${client.controlUrl}/__chaos/scopes`)).status, 403);
  await stop();
  assert.ok(await isDown(url));
});

test("a bad option is one clear error", async () => {
  await assert.rejects(startProxy({ upstream: "nonsense" }), /did not start: bad upstream/);
  await assert.rejects(startProxy({ upstrem: "x" }), /--upstrem.*--upstream/s);
  assert.throws(() => chaosWebServer({ port: 0 }), /cannot be 0/);
});

for (const [ending, last] of [
  ["ends without stopping it", ""],
  ["is killed", 'process.kill(process.pid, "SIGKILL")'],
]) {
  test(`the proxy is quiet, and goes when its parent ${ending}`, async () => {
    const { stdout, output } = await runCommand([
      "node",
      "-e",
      `
      require("sse-chaos").startProxy({ demo: true, profile: "early-end" }).then(async ({ url }) => {
        await (await fetch(url + "/chat/stream")).text();
        require("fs").writeSync(1, url);
        ${last}
      })`,
    ]);
    assert.match(output, /^http:\S+$/);
    await until(() => isDown(stdout));
  });
}

test("SIGTERM reaches the program", async () => {
  const child = spawn(process.execPath, [BIN, "serve", "--port=0"]);
  const [line] = await once(createInterface(child.stdout), "line");
  child.kill();
  assert.deepEqual(await once(child, "exit"), [0, null]);
  assert.ok(await isDown(line.split(" ")[0]));
});

test("Cypress's config gets a proxy, unless it names one", async () => {
  const config = await startCypressProxy({ env: {}, baseUrl: null });
  assert.equal(config.baseUrl, config.env.SSE_CHAOS_URL);
  assert.equal(await isDown(config.baseUrl), false);
  const named = { env: { SSE_CHAOS_URL: "http://127.0.0.1:1" }, baseUrl: "http://127.0.0.1:2" };
  assert.deepEqual(await startCypressProxy(structuredClone(named)), named);
});

test("the Vitest, Jest and node:test examples start a proxy, and fail if their fault never happens", async (t) => {
  // Below the root, so that the copy finds the runners.
  fs.mkdirSync(path.join(ROOT, "test-results"), { recursive: true });
  const cwd = fs.mkdtempSync(path.join(ROOT, "test-results/unit-"));
  t.after(() => fs.rmSync(cwd, { recursive: true }));
  const filter = (file) => path.basename(file) !== "node_modules";
  fs.cpSync(path.join(ROOT, "examples/unit"), cwd, { recursive: true, filter });
  const passing = await runCommand(["npm", "test"], { cwd });
  assert.equal(passing.code, 0, passing.output);
  assert.match(passing.output, /Tests +1 passed[^]*pass 1\b[^]*Tests: +1 passed/);

  for (const name of ["vitest.test.js", "jest.test.cjs", "node.test.js"]) {
    const file = path.join(cwd, name);
    const typo = 'rules: [{ fault: "drop", eventType: "tokn" }, ';
    fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace("rules: [", typo));
    const { code, output } = await runCommand(["npm", "run", `test:${name.split(".")[0]}`], { cwd });
    assert.equal(code, 1, output);
    assert.match(output, /did not happen[^]*'tokn'/);
  }
});

test("a webServer entry uses the proxy that SSE_CHAOS_URL names, and says so if that is not there", async () => {
  const entries = async (env) => {
    const script = `const { chaosWebServer } = require("sse-chaos");
      console.log(JSON.stringify([9001, 9002].map((port) => chaosWebServer({ port }))))`;
    return JSON.parse((await runCommand(["node", "-e", script], { env })).stdout);
  };
  assert.deepEqual(
    (await entries({})).map(({ baseURL, reuseExistingServer }) => [baseURL, reuseExistingServer]),
    [9001, 9002].map((port) => [`http://127.0.0.1:${port}`, false]),
  );

  const SSE_CHAOS_URL = `http://127.0.0.1:${await freePort()}`;
  const [{ baseURL, reuseExistingServer, command, env }] = await entries({ SSE_CHAOS_URL });
  assert.deepEqual([baseURL, reuseExistingServer], [SSE_CHAOS_URL, true]);
  const { code, output } = await runCommand(["sh", "-c", command], {
    env: { SSE_CHAOS_URL, ...env },
  });
  assert.equal(code, 2);
  assert.match(output, /^No proxy answers at .*unset/);
});

test("a webServer entry ignores Kubernetes's SSE_CHAOS_PORT, and names any other bad one", async () => {
  const script = `console.log(require("sse-chaos").chaosWebServer().baseURL)`;
  const run = (SSE_CHAOS_PORT) => runCommand(["node", "-e", script], { env: { SSE_CHAOS_PORT } });
  assert.match((await run("tcp://127.0.0.2:9")).stdout, /^http:\/\/127.0.0.1:\d{4,}\n$/);
  assert.match((await run("eighty")).output, /SSE_CHAOS_PORT must be a port number/);
});

test("a webServer entry leaves port 8080 to whoever has it, and its workers agree", async () => {
  const read = (options) =>
    `console.log(require("sse-chaos").chaosWebServer(${options}).baseURL);`;
  const worker = `require("node:child_process").execFileSync(process.execPath,
    ["-e", ${JSON.stringify(read(""))}], { stdio: "inherit" });`;
  // If it cannot listen, another program has the port, which serves as well.
  const holding = `const go = () => { ${read("")} ${worker} process.exit(); };
    require("node:net").createServer().on("error", go).listen(8080, "127.0.0.1", go);`;
  for (const script of [holding, read(`{ upstream: "http://localhost:8080" }`) + worker]) {
    const { stdout, output } = await runCommand(["node", "-e", script]);
    const [first, second] = stdout.split("\n");
    assert.match(first, /^http:\/\/127.0.0.1:(?!8080$)\d+$/);
    assert.equal(second, first);
    assert.equal(output.match(/8080 is taken/g).length, 1);
  }
});

test("uv builds an environment that serves, and clears away an interrupted build", async () => {
  const tools = folder("uv");
  const python = path.join(ROOT, ".venv/bin/python");
  const pip = await runCommand([python, "-m", "pip", "install", "--target", tools, "uv"]);
  assert.equal(pip.code, 0, pip.output);
  const cache = folder("uv-cache");
  const draft = folder("uv-cache/linux-x64-0123456789ab-draft-abcdef");
  fs.utimesSync(draft, 0, 0);
  const env = {
    PATH: path.join(tools, "bin") + path.delimiter + process.env.PATH,
    SSE_CHAOS_CACHE: cache,
    UV_PYTHON_DOWNLOADS: "never",
  };
  const script = `require("sse-chaos").startProxy().then(async ({ client }) =>
    console.log((await client.health()).status))`;
  const { stdout, output } = await runCommand(["node", "-e", script], { env });
  assert.match(output, /environment with uv/);
  assert.equal(stdout, "ok\n", output);
  assert.equal(fs.existsSync(draft), false);
});

test(
  "in an empty folder, the README's three commands lead to a test that fails on a demo bug",
  { skip: skipWithout({ CHROMIUM }) },
  async () => {
    const [packed, cwd] = [folder("packed"), folder("project")];
    const tarball = packInto(packed);
    fs.copyFileSync(path.join(packed, tarball), path.join(cwd, tarball));
    const readme = fs.readFileSync(path.join(ROOT, "README.md"), "utf8");
    const commands = readme.match(/```sh\n(npm install [^`]*npx sse-chaos init[^`]*)```/)[1];
    const [install, init, run, ...more] = commands.trim().split("\n");
    assert.deepEqual(more, []);
    const port = await freePort();
    const env = {
      PATH: process.env.PATH,
      SSE_CHAOS_PORT: String(port),
      PLAYWRIGHT_NO_COPY_PROMPT: "1",
    };
    const sh = (line) => runCommand(["sh", "-c", line], { cwd, env });
    for (const line of [install, init]) {
      const { code, output } = await sh(line);
      assert.equal(code, 0, output);
    }

    const { output } = await sh(run);
    assert.match(output, /Expected.*interrupted.*Received.*complete.*1 failed/s);
    assert.ok(await isDown(`http://127.0.0.1:${port}`));

    const spec = path.join(cwd, "chat.spec.ts");
    fs.writeFileSync(spec, fs.readFileSync(spec, "utf8").replace("?bug=any-end-is-success", ""));
    assert.match((await sh(run)).output, /1 passed/);

    // The page now behaves, so only the fault that cannot fire can make this test red.
    const text = fs.readFileSync(spec, "utf8").replace(/.*waitFor.*/, "");
    assert.doesNotMatch(text, /strict/);
    fs.writeFileSync(spec, text.replace("onNth: 10", "onNth: 500").replace("interrupted", "complete"));
    assert.match((await sh(run)).output, /close-1.*500.*1 failed/s);
  },
);
