"use strict";
// One seed for all the tries of a test. A retry runs in a new process, so the seed waits in a file.

const fs = require("node:fs");
const path = require("node:path");
const { plainPattern, randomSeed, readSeed, repeatText } = require("../seed");

/** @import { TestInfo } from "@playwright/test" */

/** @type {WeakMap<TestInfo, number>} */
const seeds = new WeakMap();

/**
 * The seed for this test's profiles that have none.
 * @param {TestInfo} testInfo
 */
function seedOfTest(testInfo) {
  const seed = seeds.get(testInfo) ?? readSeed(process.env.SSE_CHAOS_SEED) ?? keptSeed(testInfo);
  seeds.set(testInfo, seed);
  return seed;
}

/** @param {TestInfo} testInfo */
function keptSeed({ project, testId, repeatEachIndex, retry }) {
  const file = path.join(project.outputDir, ".sse-chaos-seeds", `${testId}-${repeatEachIndex}`);
  if (retry > 0 && fs.existsSync(file)) return Number(fs.readFileSync(file, "utf8"));
  const seed = randomSeed();
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, String(seed));
  return seed;
}

/**
 * Attaches the command that runs this test with the same seed. Reporters print it if the test fails.
 * @param {TestInfo} testInfo
 */
function attachRepeat(testInfo) {
  if (testInfo.attachments.some(({ name }) => name === "chaos-repeat")) return;
  const { config, project, file, line } = testInfo;
  const relative = (/** @type {string} */ name) =>
    path.relative(".", name).replaceAll(path.sep, "/");
  const configFile = relative(config.configFile ?? "playwright.config.js");
  const command = [
    ...["npx", "playwright", "test"],
    // Playwright reads the name as a regular expression.
    `${plainPattern(relative(file))}:${line}`,
    ...(/^playwright\.config\.\w+$/.test(configFile) ? [] : [`--config=${configFile}`]),
    ...(project.name ? [`--project=${project.name}`] : []),
  ];
  testInfo.attachments.push({
    name: "chaos-repeat",
    contentType: "text/plain",
    body: Buffer.from(repeatText(seedOfTest(testInfo), command, process)),
  });
}

module.exports = { attachRepeat, seedOfTest };
