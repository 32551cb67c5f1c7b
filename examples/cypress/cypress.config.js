import { defineConfig } from "cypress";
import { registerChaosTasks } from "sse-chaos/cypress/tasks";

export default defineConfig({
  e2e: {
    // The proxy stands in front of the whole app.
    baseUrl: process.env.SSE_CHAOS_URL ?? "http://127.0.0.1:8080",
    setupNodeEvents: (on, config) => registerChaosTasks(on, config),
  },
});
