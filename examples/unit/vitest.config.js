export default { test: { globalSetup: "./start-proxy.mjs", testTimeout: 15_000 } };
