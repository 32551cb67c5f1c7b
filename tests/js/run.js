// `npm test`: every JavaScript suite, against the packed package.

import fs from "node:fs";
import { CHROMIUM, FIREFOX, skipWithout, WEBKIT_DRIVER, XVFB } from "../browser/harness/chromium.js";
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
for (const [browser, programs] of Object.entries({ Firefox: { FIREFOX }, WebKit: { WEBKIT_DRIVER, XVFB } })) {
  const lacking = skipWithout(programs);
  if (lacking) console.log(`Skipping the ${browser} tests. ${lacking}.`);
}
suites.push(["node", "tests/js/oldest/run.js"]);

installPackage();
runSuites(suites, ROOT);
