// Runs the four-worker suite N times (default 100) against one proxy, and prints how many runs
// passed.

import { createClient } from "../../../clients/js/src/index.js";
import { runCommand } from "../../js/command.js";
import { installPackage } from "../harness/package.js";
import { startProxy } from "../harness/proxy.js";

const runs = Number(process.argv[2] ?? 100);
if (!Number.isInteger(runs) || runs < 1) {
  console.error("Usage: npm run test:parallel -- [RUNS]");
  process.exit(2);
}

installPackage();
const proxy = await startProxy("demo");
let passed = 0;
for (let run = 1; run <= runs; run++) {
  const started = Date.now();
  const env = { SSE_CHAOS_URL: proxy.url };
  const { code, output } = await runCommand(
    ["playwright", "test", "-c", "tests/browser/parallel"],
    { env },
  );
  const ok = code === 0 && /\b4 passed/.test(output);
  if (ok) passed++;
  else console.log(output);
  console.log(
    `run ${run}: ${ok ? "passed" : "FAILED"} in ${((Date.now() - started) / 1000).toFixed(1)} s`,
  );
}
const left = (await createClient({ url: proxy.url }).scopes()).length - 1;
await proxy.stop();
console.log(`${passed} of ${runs} runs passed; ${left} scopes left behind`);
process.exitCode = passed === runs && left === 0 ? 0 : 1;
