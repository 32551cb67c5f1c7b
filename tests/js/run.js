// `npm test`: every JavaScript suite, against the packed package. One failing suite does not stop
// the others.

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { CHROMIUM, skipWithout } from "../browser/harness/chromium.js";
import { installPackage, ROOT } from "../browser/harness/package.js";

const nodeTests = fs.readdirSync(`${ROOT}/tests/js`).filter((name) => name.endsWith(".test.js"));
const suites = [
  ["node", "--test", "--test-reporter=spec", ...nodeTests.map((name) => `tests/js/${name}`)],
];

const skip = skipWithout({ CHROMIUM });
if (skip) console.log(`Skipping the browser tests. ${skip}.`);
else
  suites.push(
    ["playwright", "test", "-c", "tests/browser"],
    ["node", "tests/browser/parallel/repeat.js", "2"],
  );

installPackage();
// Each suite starts its own proxy, whatever the shell points at.
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("SSE_CHAOS_")),
);
const failed = suites.filter(
  ([program, ...args]) =>
    spawnSync(program, args, { cwd: ROOT, env, stdio: "inherit" }).status !== 0,
);
for (const suite of failed) console.error(`FAILED: ${suite.join(" ")}`);
process.exitCode = failed.length === 0 ? 0 : 1;
