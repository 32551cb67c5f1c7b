// `npm test`: every JavaScript suite, against the packed package.

import fs from "node:fs";
import { CHROMIUM, FIREFOX, skipWithout } from "../browser/harness/chromium.js";
import { installPackage, ROOT } from "../browser/harness/package.js";
import { runSuites } from "./suites.js";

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
if (!FIREFOX) console.log(`Skipping the Firefox tests. ${skipWithout({ FIREFOX })}.`);
suites.push(["node", "tests/js/oldest/run.js"]);

installPackage();
runSuites(suites, ROOT);
