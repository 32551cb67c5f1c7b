// The package's own way to run the proxy. These tests install its Python dependencies once.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { chaosWebServer, startCypressProxy, startProxy } from "sse-chaos";
import { CHROMIUM, skipWithout } from "../browser/harness/chromium.js";
import { packInto, ROOT } from "../browser/harness/package.js";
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

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("with neither uv nor Python, one message gives the ways", async () => {
  const { code, output } = await program(["--version"], { PATH: folder("empty") });
  assert.equal(code, 2);
  assert.match(output, /Install uv.*Install Python.*Docker image/s);
  assert.doesNotMatch(output, /\n\s+at /);
});

test("a failed install says why, and leaves nothing behind", async () => {
  const env = { SSE_CHAOS_PYTHON: "python3", PIP_NO_INDEX: "1", PIP_FIND_LINKS: scratch };
  const { code, output } = await program(["--version"], env);
  assert.equal(code, 2);
  assert.match(output, /could not set up.*No matching distribution/s);
  assert.deepEqual(fs.readdirSync(process.env.SSE_CHAOS_CACHE), []);
});

test("workers that start together build one environment, with no package of our name", async () => {
  const runs = await Promise.all([1, 2, 3].map(() => program(["--version"])));
  for (const { stdout, output } of runs) assert.match(stdout, /^sse-chaos, version/, output);
  assert.equal(runs.filter(({ output }) => output.includes("first use")).length, 1);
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
  },
);
