"use strict";

// The command of a Playwright `webServer`. Its arguments come in a variable, past any shell.

const { runInForeground } = require("./foreground");
const { TIED_TO_STDIN } = require("./index");

runInForeground(TIED_TO_STDIN, JSON.parse(process.env.SSE_CHAOS_ARGUMENTS ?? "[]"));
