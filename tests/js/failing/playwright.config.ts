import { defineConfig } from "@playwright/test";
import shared from "../../browser/playwright.config.js";

export default defineConfig({
  use: shared.use,
  timeout: shared.timeout,
  workers: 1,
  reporter: "json",
});
