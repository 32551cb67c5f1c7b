"use strict";

const { createClient } = require("./client");
const { ChaosError } = require("./error");
const { startProxy, chaosWebServer, startCypressProxy } = require("./launch");

module.exports = { createClient, ChaosError, startProxy, chaosWebServer, startCypressProxy };
