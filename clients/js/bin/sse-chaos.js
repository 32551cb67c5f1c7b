#!/usr/bin/env node
"use strict";

require("../src/launch/foreground").runInForeground("sse_chaos", process.argv.slice(2));
