// Each example's own `npm test`, against the demo. The Cypress example runs in cypress.test.js.

import assert from "node:assert/strict";
import path from "node:path";
import { after, test } from "node:test";
import { CHROMEDRIVER, CHROMIUM, skipWithout } from "../browser/harness/chromium.js";
import { ROOT } from "../browser/harness/package.js";
import { startProxy } from "../browser/harness/proxy.js";
import { runCommand } from "./command.js";

const proxy = await startProxy("demo");
after(proxy.stop);

const EXAMPLES = [
  { name: "playwright", needs: { CHROMIUM }, summary: /\b3 passed/ },
  { name: "puppeteer", needs: { CHROMIUM }, summary: /\bpass 1\b/ },
  { name: "webdriverio", needs: { CHROMIUM, CHROMEDRIVER }, summary: /\b2 passing/ },
];

for (const { name, needs, summary } of EXAMPLES) {
  test(`the ${name} example passes`, { skip: skipWithout(needs) }, async () => {
    const cwd = path.join(ROOT, "examples", name);
    const { code, output } = await runCommand(["npm", "test"], {
      cwd,
      env: { SSE_CHAOS_URL: proxy.url },
    });
    assert.equal(code, 0, output);
    assert.match(output, summary);
  });
}

for (const REMOVE of ["yes", ""]) {
  test(
    `WebdriverIO fails only the test that missed its fault, ${REMOVE ? "with" : "without"} removeChaos`,
    { skip: skipWithout({ CHROMIUM, CHROMEDRIVER }) },
    async () => {
      const { code, output } = await runCommand(["wdio", "run", "tests/js/failing/wdio.conf.js"], {
        env: { SSE_CHAOS_URL: proxy.url, REMOVE },
      });
      assert.equal(code, 1, output);
      assert.match(output, /2 passing.*1 failing.*outcomes misses its fault.*drop-1.*20/s);
    },
  );
}

test("the client example prints three tokens and the fault", async () => {
  const { output } = await runCommand(["node", "examples/node/early-end.mjs"], {
    env: { SSE_CHAOS_URL: proxy.url },
  });
  assert.equal(output.match(/^event: token$/gm)?.length, 3, output);
  assert.match(output, /sse:close/);
});
