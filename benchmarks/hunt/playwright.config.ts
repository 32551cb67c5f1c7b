import { defineConfig } from "@playwright/test";
import { CHROMIUM_ARGS, HEADLESS_SHELL } from "../../tests/browser/harness/chromium.js";

export default defineConfig({
  reporter: "line",
  timeout: 55_000,
  outputDir: `test-results/job-${process.env.SSE_CHAOS_JOB ?? 1}`,
  use: {
    baseURL: process.env.SSE_CHAOS_URL,
    launchOptions: { executablePath: HEADLESS_SHELL, args: CHROMIUM_ARGS },
  },
});
