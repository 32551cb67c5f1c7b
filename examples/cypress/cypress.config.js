import { defineConfig } from "cypress";
import { startCypressProxy } from "sse-chaos";
import { registerChaosTasks } from "sse-chaos/cypress/tasks";

export default defineConfig({
  e2e: {
    // For your own app, write { upstream: "http://localhost:3000" } in place of { demo: true }.
    setupNodeEvents: async (on, config) =>
      registerChaosTasks(on, await startCypressProxy(config, { demo: true })),
  },
});
