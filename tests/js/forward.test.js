// Forward mode, against an https site on loopback that keeps its own URLs.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import tls from "node:tls";
import puppeteer from "puppeteer-core";
import { createClient } from "sse-chaos";
import { getChaosScope, injectChaos, newForwardPage, removeChaos } from "sse-chaos/puppeteer";
import { CHROMIUM, CHROMIUM_ARGS, skipWithout } from "../browser/harness/chromium.js";
import { startProxy } from "../browser/harness/proxy.js";
import { lettersIn, readInPage, startServiceWorker } from "../browser/harness/site.js";
import { runCommand } from "./command.js";
import { API, APP, startStaging } from "./forward/staging.js";
import { until } from "./until.js";

const TOKEN = "p@ss/w:rd";
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos-"));
const site = await startStaging(folder);
const proxy = await startProxy(
  "serve",
  ...["--intercept", `*.staging.test=${site.url}`, "--ca-file", site.caFile, "--token", TOKEN],
);
after(async () => {
  await proxy.stop();
  site.stop();
  fs.rmSync(folder, { recursive: true });
});
Object.assign(process.env, { SSE_CHAOS_URL: proxy.url, SSE_CHAOS_TOKEN: TOKEN });
const skip = skipWithout({ CHROMIUM });

test(
  "Playwright tests add `forward`, and keep their baseURL and storageState",
  { skip },
  async () => {
    const config = ["-c", "tests/js/forward", "--output", path.join(folder, "results")];
    const { code, output } = await runCommand(["playwright", "test", ...config]);
    assert.equal(code, 0, output);
    assert.match(output, /\b4 passed/);
  },
);

test("each of Puppeteer's forward pages has a scope of its own", { skip }, async (t) => {
  const args = [...CHROMIUM_ARGS, ...(await createClient().launchArgs())];
  const browser = await puppeteer.launch({ executablePath: CHROMIUM, args });
  t.after(() => browser.close());
  const page = await newForwardPage(browser);
  await injectChaos(page, { rules: [{ fault: "drop", onNth: 2 }] });
  const neighbour = await newForwardPage(browser);

  for (const each of [page, neighbour]) {
    await each.setCookie({ name: "login", value: "ada", domain: ".staging.test" });
    await each.goto(APP);
    await each.evaluate(startServiceWorker);
  }
  const letters = async (each) => lettersIn(await each.evaluate(readInPage, `${API}/letters`));
  assert.deepEqual([await letters(page), await letters(neighbour)], ["ac", "abc"]);

  const { id } = getChaosScope(page);
  await removeChaos(page);
  assert.equal(await letters(page), "abc");
  await injectChaos(page, { rules: [{ fault: "drop", onNth: 1 }] });
  assert.equal(await letters(page), "bc");

  // A site that asks for a password does not get the proxy's token.
  const answer = await page.goto(`${API}/basic`).then((response) => response.status(), String);
  assert.match(String(answer), /401|ERR_INVALID_AUTH_CREDENTIALS/);

  await page.close();
  await until(async () => !(await createClient().scopes()).some(({ scope }) => scope === id));
});

test("forwardEnv names the scope in both cases, and a bundle that keeps the usual roots", async (t) => {
  process.env.NODE_EXTRA_CA_CERTS = site.caFile;
  t.after(() => delete process.env.NODE_EXTRA_CA_CERTS);
  const env = await createClient().scope("mine").forwardEnv();
  const { host } = new URL(proxy.url);
  for (const name of ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]) {
    assert.equal(env[name], `http://mine:p%40ss%2Fw%3Ard@${host}`);
  }
  assert.deepEqual([env.NO_PROXY, env.no_proxy, env.NODE_USE_ENV_PROXY], [host, host, "1"]);
  const headers = { authorization: `Bearer ${TOKEN}` };
  const ca = await (await fetch(`${proxy.url}/__chaos/ca.pem`, { headers })).text();
  const bundle = fs.readFileSync(env.SSL_CERT_FILE, "utf8");
  for (const pem of [ca, tls.rootCertificates[0], fs.readFileSync(site.caFile, "utf8")]) {
    assert.ok(bundle.includes(pem));
  }
});
