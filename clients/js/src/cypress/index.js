"use strict";

const { ChaosError } = require("../error");
const { registerChaosCommands } = require("./commands");

if (typeof Cypress !== "undefined") registerChaosCommands();

module.exports = { registerChaosCommands, ChaosError };
