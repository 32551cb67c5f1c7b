import { defineConfig } from "@playwright/test";
import type { ChaosTestOptions } from "sse-chaos/playwright";
import shared from "../../browser/playwright.config.js";

const login = { name: "login", value: "ada", domain: ".staging.test", path: "/", expires: -1 };
const cookies = [{ ...login, httpOnly: true, secure: true, sameSite: "Lax" as const }];

export default defineConfig<ChaosTestOptions>({
  timeout: shared.timeout,
  fullyParallel: true,
  workers: 2,
  reporter: "list",
  use: {
    launchOptions: shared.use?.launchOptions,
    baseURL: "https://app.staging.test",
    storageState: { cookies, origins: [] },
    chaosOptions: { forward: true },
  },
});
