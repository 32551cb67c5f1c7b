import { defineConfig } from "@playwright/test";
import { CHROMIUM_ARGS, HEADLESS_SHELL } from "../../tests/browser/harness/chromium.js";

// The base URL is the app's own, as in a suite that knows nothing of sse-chaos.
export default defineConfig({
  fullyParallel: true,
  use: {
    baseURL: process.env.DEMO_URL,
    launchOptions: { executablePath: HEADLESS_SHELL, args: CHROMIUM_ARGS },
  },
});
