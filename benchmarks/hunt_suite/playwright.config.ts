import { defineConfig } from "@playwright/test";
import { CHROMIUM, CHROMIUM_ARGS } from "../../tests/browser/harness/chromium.js";

// The base URL is the app's own, as in a suite that knows nothing of sse-chaos.
export default defineConfig({
  fullyParallel: true,
  use: {
    baseURL: process.env.DEMO_URL,
    launchOptions: { executablePath: CHROMIUM, args: CHROMIUM_ARGS },
  },
});
