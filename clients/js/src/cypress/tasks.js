"use strict";

const { CAN_PRINT, PRINT_TASK, VARIABLES } = require("./settings");

/** @type {typeof import("../../types/cypress-tasks").registerChaosTasks} */
const registerChaosTasks = (on, config) => {
  const set = VARIABLES.filter((name) => process.env[name]);
  if (config) {
    for (const name of set) config.env[name] ??= process.env[name];
    config.env[CAN_PRINT] = true;
    /** @type {Cypress.PluginEvents} */ (on)("task", {
      [PRINT_TASK](text) {
        console.warn(text);
        return null;
      },
    });
  } else {
    // Only the config that `setupNodeEvents` returns reaches the tests.
    const lost = set.length > 0 ? `the tests will not see ${set.join(", ")}, and ` : "";
    console.warn(
      `sse-chaos: registerChaosTasks was given no config, so ${lost}no warning will reach this ` +
        "terminal. In setupNodeEvents(on, config), write: return registerChaosTasks(on, config)",
    );
  }
  return /** @type {NonNullable<typeof config>} */ (config);
};

module.exports = { registerChaosTasks };
