import { defineConfig } from "@playwright/test";
import { CHROMIUM, CHROMIUM_ARGS, FIREFOX, skipWithout, WEBKIT_DRIVER, XVFB } from "./harness/chromium.js";

// Playwright empties its output folder, so each run has its own. Workers inherit the name.
process.env.BROWSER_TEST_RUN ??= String(process.pid);

export default defineConfig({
  testMatch: "*.spec.ts",
  testIgnore: "parallel/**",
  globalSetup: "./harness/setup.js",
  outputDir: `../../test-results/${process.env.BROWSER_TEST_RUN}`,
  fullyParallel: true,
  forbidOnly: Boolean(process.env.CI),
  workers: 2,
  reporter: "list",
  timeout: 60_000,
  expect: { timeout: 15_000 },
  projects: [
    { name: "chromium" },
    ...(skipWithout({ FIREFOX }) ? [] : [{ name: "firefox", testMatch: "wire*.spec.ts" }]),
    ...(skipWithout({ WEBKIT_DRIVER, XVFB }) ? [] : [{ name: "webkit", testMatch: "wire*.spec.ts" }]),
  ],
  use: {
    // Workers read this file after the global set-up has started the proxy.
    baseURL: process.env.SSE_CHAOS_URL,
    launchOptions: { executablePath: CHROMIUM, args: CHROMIUM_ARGS },
  },
});
