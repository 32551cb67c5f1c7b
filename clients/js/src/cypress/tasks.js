"use strict";

const { VARIABLES } = require("./variables");

/** @type {typeof import("../../types/cypress-tasks").registerChaosTasks} */
const registerChaosTasks = (_on, config) => {
  for (const name of Object.values(VARIABLES)) {
    if (config && process.env[name]) config.env[name] ??= process.env[name];
  }
  return /** @type {NonNullable<typeof config>} */ (config);
};

module.exports = { registerChaosTasks };
