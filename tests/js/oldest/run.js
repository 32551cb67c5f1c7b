// `npm run test:oldest`: the adapters' tests again, on the runners that this folder's package.json
// names. They run in a copy outside the repository, where Node cannot find the newer ones.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { CHROMIUM, skipWithout } from "../../browser/harness/chromium.js";
import { PACKED, ROOT } from "../../browser/harness/package.js";
import { runSuites } from "../suites.js";

const COPIED = [...PACKED, "tests/js", "tests/browser", "examples"];
const nodeTests = ["adapters", "fixture", "forward", "vitest"];
const suites = [
  ["tsc", "-p", "tests/js/types"],
  ["node", "--test", "--test-reporter=spec", ...nodeTests.map((name) => `tests/js/${name}.test.js`)],
];
if (!skipWithout({ CHROMIUM }))
  suites.push(["playwright", "test", "-c", "tests/browser", "--project=chromium", "fixture.spec"]);

const copy = fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos-oldest-"));
try {
  const filter = (file) => path.basename(file) !== "node_modules";
  for (const name of COPIED)
    fs.cpSync(path.join(ROOT, name), path.join(copy, name), { recursive: true, filter });
  for (const name of ["package.json", "package-lock.json", ".npmrc"])
    fs.copyFileSync(new URL(name, import.meta.url), path.join(copy, name));
  fs.symlinkSync(path.join(ROOT, ".venv"), path.join(copy, ".venv"));
  const inCopy = { cwd: copy, stdio: "inherit" };
  execFileSync("npm", ["ci", "--prefix", copy, "--no-audit", "--no-fund", "--loglevel=error"], inCopy);
  execFileSync("node", ["tests/browser/harness/package.js"], inCopy);
  runSuites(suites, copy);
} finally {
  fs.rmSync(copy, { recursive: true });
}
