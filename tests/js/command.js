import { execFile } from "node:child_process";
import path from "node:path";
import { CHROMEDRIVER, CHROMIUM } from "../browser/harness/chromium.js";
import { ROOT } from "../browser/harness/package.js";

/**
 * Runs a program, with the repository's tools on PATH, and resolves to `{ code, stdout, output }`.
 */
export function runCommand([program, ...args], { cwd = ROOT, env = {} } = {}) {
  const PATH = path.join(ROOT, "node_modules/.bin") + path.delimiter + process.env.PATH;
  // NODE_TEST_CONTEXT would make a nested `node --test` run nothing.
  env = {
    ...process.env,
    NODE_TEST_CONTEXT: undefined,
    NO_COLOR: "1",
    PATH,
    CHROMIUM,
    CHROMEDRIVER,
    ...env,
  };
  return new Promise((resolve) => {
    execFile(program, args, { cwd, env, maxBuffer: 2 ** 26 }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, output: stdout + stderr }),
    );
  });
}
