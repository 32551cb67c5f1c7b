"use strict";

/**
 * What is needed to understand and repeat a failed test. A part that the proxy cannot give is
 * replaced by the reason, so that it never hides the test's own failure.
 * @param {import("../types").ChaosScope} scope
 * @returns {Promise<{ name: string, contentType: string, body: string }[]>}
 */
function readEvidence(scope) {
  /** @type {[name: string, contentType: string, read: () => Promise<string>][]} */
  const parts = [
    ["chaos-seed", "text/plain", async () => String(await scope.seed())],
    ["chaos-log.json", "application/json", async () => JSON.stringify(await scope.log(), null, 2)],
    ["chaos-frozen.yaml", "application/yaml", () => scope.frozen({ redact: true })],
    ["chaos-timeline.html", "text/html", scope.report],
  ];
  return Promise.all(
    parts.map(([name, contentType, read]) =>
      read().then(
        (body) => ({ name, contentType, body }),
        (error) => ({ name: `${name} (missing)`, contentType: "text/plain", body: String(error) }),
      ),
    ),
  );
}

module.exports = { readEvidence };
