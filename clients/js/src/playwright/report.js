"use strict";

const fs = require("node:fs/promises");
const { dirname } = require("node:path");
const { readEvidence } = require("../evidence");
const { attachRepeat } = require("./seed");

/** @import { TestInfo } from "@playwright/test" */
/** @import { ChaosScope } from "../../types" */

/**
 * Fails a test on the proxy's verdict, and leaves evidence with any test that fails. It does not
 * throw, since Playwright would then skip the rest of a teardown, such as saving the video.
 * @param {ChaosScope} scope
 * @param {import("../verdict").Verdict} verdict
 * @param {TestInfo} testInfo
 */
async function report(scope, { failure, warning }, testInfo) {
  if (testInfo.status === "skipped") return;
  const failedByItself = testInfo.status !== "passed" && testInfo.expectedStatus === "passed";
  if (failure && !failedByItself) {
    testInfo.expectedStatus = "passed"; // or test.fail() would take this for the failure it expects
    testInfo.status = "failed";
    testInfo.errors.push({ message: String(failure), stack: failure.stack });
  } else if (failure) {
    await testInfo.attach("chaos-audit", { body: failure.message, contentType: "text/plain" });
  } else if (warning) {
    testInfo.annotations.push({ type: "warning", description: warning });
    console.warn(`${testInfo.titlePath.join(" › ")}\n${warning}`);
  }
  if (testInfo.status !== testInfo.expectedStatus) {
    attachRepeat(testInfo);
    await attachEvidence(scope, testInfo);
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
      // Terminal reporters print where a file is. One test may have several scopes.
      const path = testInfo.outputPath(scope.id.slice(-12), name);
      await fs.mkdir(dirname(path), { recursive: true });
      await fs.writeFile(path, body);
      testInfo.attachments.push({ name, path, contentType });
    }
  }
}

module.exports = { report };
