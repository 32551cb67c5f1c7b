import { defineConfig } from "@playwright/test";
import shared from "../playwright.config.js";

export default defineConfig({
  use: shared.use,
  expect: shared.expect,
  timeout: 120_000,
  outputDir: `../../../test-results/${process.env.BROWSER_TEST_RUN}`,
  fullyParallel: true,
  workers: 4,
  reporter: "list",
});
