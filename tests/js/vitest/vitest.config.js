export default { test: { include: ["*.spec.js"], testTimeout: 60_000 } };
