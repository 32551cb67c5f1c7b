"use strict";

const { writeFile } = require("node:fs/promises");
const { readEvidence } = require("../evidence");
const { attachRepeat } = require("./seed");

/** @import { TestInfo } from "@playwright/test" */
/** @import { ChaosScope } from "../../types" */

const OPT_IN = "With chaosOptions: { strict: true }, this would fail the test.";

/**
 * Throws if a passing test must fail, and leaves evidence with any test that fails.
 * @param {ChaosScope} scope
 * @param {import("../judge").AuditJudge} judge
 * @param {TestInfo} testInfo
 */
async function report(scope, judge, testInfo) {
  const { failure, warning } = await judge.conclude();
  if (failure || testInfo.status !== testInfo.expectedStatus) {
    attachRepeat(testInfo);
    await attachEvidence(scope, testInfo);
  }
  if (failure && judge.strict && testInfo.expectedStatus === "failed") {
    testInfo.expectedStatus = "passed"; // or test.fail() would take this for the failure it expects
    throw failure;
  }
  if (failure && testInfo.status === "passed") throw failure;
  const finding = failure?.message ?? warning;
  if (!finding) return;
  if (testInfo.status === "passed") {
    testInfo.annotations.push({ type: "warning", description: finding });
    console.warn(`${testInfo.titlePath.join(" › ")}\n${finding}\n${OPT_IN}`);
  } else {
    const name = failure?.code === "unmatched" ? "chaos-unmatched" : "chaos-audit";
    await testInfo.attach(name, { body: finding, contentType: "text/plain" });
  }
}

/**
 * @param {ChaosScope} scope
 * @param {TestInfo} testInfo
 */
async function attachEvidence(scope, testInfo) {
  for (const { name, contentType, body } of await readEvidence(scope)) {
    if (contentType === "text/plain") {
      await testInfo.attach(name, { body, contentType });
    } else {
      // As a file, so that terminal reporters print where it is.
      const path = testInfo.outputPath(name);
      await writeFile(path, body);
      testInfo.attachments.push({ name, path, contentType });
    }
  }
}

module.exports = { report };
