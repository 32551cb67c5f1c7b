"use strict";
// Every Node process of a hunted command loads this, through NODE_OPTIONS. In `playwright test`,
// and only there, it puts a config of ours in front of the user's. See ../runner.py.

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const CLI = /[\\/](@playwright[\\/]test|playwright)[\\/]cli\.js$/;
const CONFIGS = [".ts", ".js", ".mts", ".mjs", ".cts", ".cjs"].map((end) => `playwright.config${end}`);
// They would beat what our config says.
const OVERRIDDEN = ["--reporter", "-j", "--workers", "--retries", "--repeat-each", "--max-failures"];
const OURS = /^\.sse-chaos-\w+\.config\./;
const WRITER = /^\/\/ Written by sse-chaos hunt for process (\d+) on (.*)\.\n/;

const [, script, verb] = process.argv;
if (process.env.SSE_CHAOS_RUNNER && verb === "test" && fs.existsSync(script) && CLI.test(fs.realpathSync(script))) {
  enter(JSON.parse(process.env.SSE_CHAOS_RUNNER));
}

function enter(plan) {
  process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(plan.preload, "");
  const words = process.argv.slice(3).filter((word) => word !== "-x");
  const given = path.resolve(take(words, ["-c", "--config"]) ?? ".");
  take(words, [...OVERRIDDEN, ...(plan.test ? ["--shard"] : [])]);
  if (!fs.existsSync(given)) return;
  const isFolder = fs.statSync(given).isDirectory();
  const folder = isFolder ? given : path.dirname(given);
  const theirs = isFolder ? CONFIGS.find((name) => fs.existsSync(path.join(folder, name))) : path.basename(given);

  // A config's paths count from its folder, and its suffix decides how it is loaded.
  const ours = path.join(folder, plan.stem + path.extname(theirs ?? "none.cjs"));
  const hook = path.relative(fs.realpathSync(folder), path.join(__dirname, "config.cjs"));
  const lines = [
    `// Written by sse-chaos hunt for process ${process.pid} on ${os.hostname()}.`,
    "// It is removed when that ends. Do not commit it.",
    `import configure from ${JSON.stringify(`./${hook.replaceAll(path.sep, "/")}`)};`,
    theirs ? `import config from ${JSON.stringify(`./${theirs}`)};` : "const config = {};",
    "export default configure(config);",
  ];
  try {
    fs.writeFileSync(ours, lines.join("\n"), { flag: "wx" });
  } catch (error) {
    console.error(`sse-chaos: cannot write in ${folder} (${error.code}), so the suite runs whole each time.`);
    return;
  }
  removeAtTheEnd(ours);
  removeLeftovers(folder);
  process.env.SSE_CHAOS_RUNNER = JSON.stringify({ ...plan, config: ours, cli: fs.realpathSync(script) });
  process.argv.splice(3, Infinity, "--config", ours, ...(plan.test ? ["--pass-with-no-tests"] : []), ...words);
}

function removeAtTheEnd(file) {
  process.on("exit", () => fs.rmSync(file, { force: true }));
  // A signal that nobody handles ends the process with no `exit` event.
  for (const name of ["SIGTERM", "SIGHUP"]) {
    process.on(name, () => process.listenerCount(name) === 1 && process.exit(128 + os.constants.signals[name]));
  }
}

/** Removes the configs of runners that were killed. */
function removeLeftovers(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    if (!entry.isFile() || !OURS.test(entry.name)) continue;
    const file = path.join(folder, entry.name);
    try {
      const [, pid, host] = WRITER.exec(fs.readFileSync(file, "utf8")) ?? [];
      if (host === os.hostname() && !isRunning(Number(pid))) fs.rmSync(file);
    } catch {
      // It has gone meanwhile, or is another user's.
    }
  }
}

function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code !== "ESRCH";
  }
}

/** Takes these flags and their values out of `words`, and gives the last value. */
function take(words, flags) {
  let value;
  for (let n = 0; n < words.length; n++) {
    const flag = flags.find((each) => words[n] === each || words[n].startsWith(each.length > 2 ? `${each}=` : each));
    if (!flag) continue;
    const [word, next] = words.splice(n, words[n] === flag ? 2 : 1);
    value = next ?? word.slice(flag.length).replace(/^=/, "");
    n--;
  }
  return value;
}
