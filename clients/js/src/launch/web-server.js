"use strict";

// The command of a Playwright `webServer`. Its arguments come in a variable, past any shell.

const { runInForeground } = require("./foreground");
const { TIED_TO_STDIN } = require("./index");

const { SSE_CHAOS_ARGUMENTS, SSE_CHAOS_URL } = process.env;
if (SSE_CHAOS_ARGUMENTS) {
  runInForeground(TIED_TO_STDIN, JSON.parse(SSE_CHAOS_ARGUMENTS));
} else {
  // Playwright runs the command of a server that it may reuse only if that server is not there.
  console.error(
    `No proxy answers at ${SSE_CHAOS_URL}, which SSE_CHAOS_URL names. Start it, or unset the ` +
      "variable so that Playwright starts one.",
  );
  process.exitCode = 2;
}
