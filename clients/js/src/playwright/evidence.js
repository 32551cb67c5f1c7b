"use strict";

const { writeFile } = require("node:fs/promises");

/**
 * Attaches what is needed to understand and repeat a failed test. A part that the proxy cannot give
 * is replaced by the reason, so that it never hides the test's own failure.
 * @param {import("../../types").ChaosScope} scope
 * @param {import("@playwright/test").TestInfo} testInfo
 */
async function attachEvidence(scope, testInfo) {
  /** @type {[name: string, contentType: string, read: () => Promise<string>][]} */
  const parts = [
    ["chaos-seed", "text/plain", async () => String(await scope.seed())],
    ["chaos-log.json", "application/json", async () => JSON.stringify(await scope.log(), null, 2)],
    ["chaos-frozen.yaml", "application/yaml", scope.frozen],
    ["chaos-timeline.html", "text/html", scope.report],
  ];
  for (const [name, contentType, read] of parts) {
    try {
      const body = await read();
      if (contentType === "text/plain") {
        await testInfo.attach(name, { body, contentType });
      } else {
        // As a file, so that terminal reporters print where it is.
        const path = testInfo.outputPath(name);
        await writeFile(path, body);
        testInfo.attachments.push({ name, path, contentType });
      }
    } catch (error) {
      await testInfo.attach(`${name} (missing)`, {
        body: String(error),
        contentType: "text/plain",
      });
    }
  }
}

module.exports = { attachEvidence };
