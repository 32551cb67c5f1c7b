import { defineConfig } from "@playwright/test";
import type { ChaosTestOptions } from "sse-chaos/playwright";

export default defineConfig<ChaosTestOptions>({
  fullyParallel: true,
  reporter: "list",
  use: {
    // The proxy stands in front of the whole app.
    baseURL: process.env.SSE_CHAOS_URL ?? "http://127.0.0.1:8080",
    // A test fails if one of its faults never happened.
    chaosOptions: { strict: true },
    launchOptions: {
      // Unset, Playwright uses its own build: npx playwright install chromium
      executablePath: process.env.CHROMIUM,
      args: ["--disable-quic"],
    },
  },
});
