import { defineConfig } from "@playwright/test";
import { CHROMIUM, CHROMIUM_ARGS } from "../../../browser/harness/chromium.js";

export default defineConfig({
  reporter: "line",
  timeout: 60_000,
  expect: { timeout: 30_000 },
  use: {
    baseURL: process.env.SSE_CHAOS_URL,
    launchOptions: { executablePath: CHROMIUM, args: CHROMIUM_ARGS },
  },
});
