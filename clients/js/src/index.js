"use strict";

const { createClient } = require("./client");
const { ChaosError } = require("./error");

module.exports = { createClient, ChaosError };
