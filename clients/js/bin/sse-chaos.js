#!/usr/bin/env node
"use strict";

const { runInForeground } = require("../src/launch/foreground");
const { writeStarter } = require("../src/launch/init");

const args = process.argv.slice(2);
const [command, folder] = args;

if (command === "init" && args.length <= 2 && !folder?.startsWith("-")) {
  try {
    writeStarter(folder);
  } catch (error) {
    console.error(`sse-chaos: ${/** @type {Error} */ (error).message}`);
    process.exitCode = 2;
  }
} else {
  runInForeground("sse_chaos", args);
}
