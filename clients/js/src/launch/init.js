"use strict";
// `sse-chaos init [FOLDER]`. It copies the Python package's own starter files, and needs no Python.

const fs = require("node:fs");
const path = require("node:path");
const { sourceFolder } = require("./environment");

const NAMES = ["chat.spec.ts", "playwright.config.ts"];

/** @param {string} folder */
function writeStarter(folder = ".") {
  const starter = path.join(sourceFolder(), "sse_chaos/demo/starter");
  fs.mkdirSync(folder, { recursive: true });
  // Playwright would take our config in place of one with another ending.
  const taken = fs
    .readdirSync(folder)
    .find((name) => NAMES.includes(name) || name.startsWith("playwright.config."));
  if (taken) {
    const advice = "name a new folder: sse-chaos init chaos";
    throw new Error(`${path.join(folder, taken)} exists, so nothing was written; ${advice}`);
  }
  for (const name of NAMES) {
    const file = path.join(folder, name);
    fs.writeFileSync(file, fs.readFileSync(path.join(starter, name)), { flag: "wx" });
    console.log(`Wrote ${file}`);
  }
  const where = folder === "." ? "" : ` in ${folder}`;
  console.log(`Run \`npx playwright test\`${where}. The test fails, on a bug that the page has.`);
}

module.exports = { writeStarter };
