"use strict";

// Copies the proxy's source into proxy/, so that the tarball carries it. It is the `prepack` script,
// since npm warns whoever installs a tarball that has a `prepare` script.

const fs = require("node:fs");
const path = require("node:path");

const root = path.join(__dirname, "../..");
const target = path.join(__dirname, "proxy");

fs.rmSync(target, { recursive: true, force: true });
for (const name of ["pyproject.toml", "configs", "sse_chaos"]) {
  fs.cpSync(path.join(root, name), path.join(target, name), {
    recursive: true,
    filter: (file) => path.basename(file) !== "__pycache__",
  });
}
