import { defineConfig } from "@playwright/test";

export default defineConfig({
  fullyParallel: true,
  reporter: "list",
  use: {
    // The proxy stands in front of the whole app.
    baseURL: process.env.SSE_CHAOS_URL ?? "http://127.0.0.1:8080",
    launchOptions: {
      // Unset, Playwright uses its own build: npx playwright install chromium
      executablePath: process.env.CHROMIUM,
      args: ["--disable-quic"],
    },
  },
});
