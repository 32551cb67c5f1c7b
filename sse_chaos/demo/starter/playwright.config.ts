import { defineConfig } from "@playwright/test";
import { chaosWebServer } from "sse-chaos";

// For your own app, write { upstream: "http://localhost:3000" } in place of { demo: true }.
const proxy = chaosWebServer({ demo: true });

export default defineConfig({
  webServer: proxy,
  use: {
    baseURL: proxy.baseURL,
    // Unset, Playwright uses its own build: npx playwright install chromium
    launchOptions: { executablePath: process.env.CHROMIUM },
  },
});
