import { defineConfig } from "@playwright/test";
import { CHROMIUM_ARGS, HEADLESS_SHELL } from "../../tests/browser/harness/chromium.js";

export default defineConfig({
  reporter: "line",
  timeout: 90_000,
  expect: { timeout: 15_000 },
  outputDir: process.env.TEST_RESULTS,
  use: {
    baseURL: process.env.SSE_CHAOS_URL,
    viewport: { width: 760, height: 520 },
    // Some of the apps ask other hosts for fonts.
    launchOptions: { executablePath: HEADLESS_SHELL, args: [...CHROMIUM_ARGS, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] },
  },
});
