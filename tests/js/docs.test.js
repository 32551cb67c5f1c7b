// The code on the JavaScript pages of the manual is taken from files that the other suites run.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ROOT } from "../browser/harness/package.js";

const read = (file) => fs.readFileSync(path.join(ROOT, file), "utf8");
const unindented = (text) => text.replaceAll(/^ +/gm, "");

const PAGES = {
  "js-client": ["examples/node/early-end.mjs"],
  playwright: [
    "sse_chaos/demo/starter/playwright.config.ts",
    "examples/playwright/chat.spec.ts",
    "examples/playwright/fixture.spec.ts",
    "tests/browser/fixture.spec.ts",
    "tests/js/forward/playwright.config.ts",
    "tests/js/forward/staging.spec.ts",
  ],
  runners: [
    ...["start-proxy.mjs", "vitest.test.js", "jest.test.cjs", "node.test.js"].map(
      (name) => `examples/unit/${name}`,
    ),
    "examples/puppeteer/chat.test.js",
    "tests/js/forward.test.js",
    "examples/webdriverio/wdio.conf.js",
    "examples/cypress/cypress.config.js",
    "examples/cypress/cypress/support/e2e.js",
  ],
  placement: ["tests/browser/fixture.spec.ts", "tests/js/forward/playwright.config.ts"],
};

for (const [page, files] of Object.entries(PAGES)) {
  test(`the code in docs/${page}.md is an excerpt`, () => {
    const blocks = Array.from(
      read(`docs/${page}.md`).matchAll(/^```[jt]s\n([^]*?)^```/gm),
      (match) => match[1],
    );
    assert.notEqual(blocks.length, 0);
    for (const block of blocks) {
      assert.ok(
        files.some((file) => unindented(read(file)).includes(unindented(block))),
        block,
      );
    }
  });
}

test("the compose example's image is that of the Playwright example's version", () => {
  const version = JSON.parse(read("examples/playwright/package.json")).devDependencies[
    "@playwright/test"
  ];
  assert.ok(read("examples/compose/compose.yaml").includes(`/playwright:v${version}-`));
});
