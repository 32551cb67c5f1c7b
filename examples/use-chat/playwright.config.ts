import { defineConfig } from "@playwright/test";

export default defineConfig({
  reporter: "line",
  use: {
    baseURL: process.env.SSE_CHAOS_URL ?? "http://127.0.0.1:3000",
    // Unset, Playwright uses its own build: npx playwright install chromium
    launchOptions: { executablePath: process.env.CHROMIUM, args: ["--disable-quic"] },
  },
});
