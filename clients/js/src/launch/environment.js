"use strict";

// The Python environment that runs the proxy. It holds only the proxy's dependencies: the source is
// run from where it lies, so no registry is ever asked for a package of our name.

const { spawn } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { ChaosError } = require("../error");

const WINDOWS = process.platform === "win32";
const PYTHONS = [
  ["python3"],
  ["python"],
  ...(WINDOWS ? [["py", "-3"]] : []),
  ...[14, 13, 12, 11].map((minor) => [`python3.${minor}`]),
];
// Debian ships Python without ensurepip, and venv then fails.
const IS_SUITABLE = "import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 11))";
const WRITE_REQUIREMENTS = `import sys, tomllib, pathlib
project = tomllib.loads(pathlib.Path(sys.argv[1]).read_text("utf-8"))["project"]
pathlib.Path(sys.argv[2]).write_text("\\n".join(project["dependencies"]))`;
const RUN_MODULE = `import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module(sys.argv.pop(1), run_name="__main__")`;
const NO_PYTHON = `sse-chaos runs on Python, and found neither uv nor Python 3.11 or later. Any one of these will do:
  - Install uv (https://docs.astral.sh/uv/), which fetches a Python by itself.
  - Install Python 3.11 or later (on Debian and Ubuntu, python3-venv too), or name one in SSE_CHAOS_PYTHON.
  - Run the proxy's Docker image, and set SSE_CHAOS_URL to its address.`;
const DRAFT = /-[0-9a-f]{12}-draft-\w{6}$/;
const LONGEST_BUILD_MS = 10 * 60_000;

/** The folder that holds `sse_chaos`: the clone's, if this package lies in one. */
function sourceFolder() {
  const own = path.join(__dirname, "../..");
  // pack-proxy.js is left out of the tarball.
  const inClone = fs.existsSync(path.join(own, "pack-proxy.js"));
  const folder = path.join(own, inClone ? "../.." : "proxy");
  if (!fs.existsSync(path.join(folder, "sse_chaos"))) {
    throw new ChaosError(
      "cannot_start",
      "This copy of the package lacks the proxy's source. Install the tarball that `npm pack --ignore-scripts=false` makes.",
    );
  }
  return folder;
}

function cacheFolder() {
  const { SSE_CHAOS_CACHE, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const usual = path.join(
    os.homedir(),
    process.platform === "darwin" ? "Library/Caches" : ".cache",
  );
  const parent = (WINDOWS ? LOCALAPPDATA : XDG_CACHE_HOME) || usual;
  return path.resolve(SSE_CHAOS_CACHE || path.join(parent, "sse-chaos"));
}

/** @param {string} folder */
const pythonIn = (folder) => path.join(folder, WINDOWS ? "Scripts/python.exe" : "bin/python");

/**
 * @param {string[]} command
 * @returns {Promise<{ ok: boolean, output: string }>}
 */
function run([program, ...args]) {
  return new Promise((resolve) => {
    const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
    let output = "";
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding("utf8").on("data", (text) => (output = (output + text).slice(-3000)));
    child.on("error", (error) => resolve({ ok: false, output: error.message }));
    child.on("close", (code) => resolve({ ok: code === 0, output }));
  });
}

/** @returns {Promise<{ name: string, create: string[], install: (python: string) => string[] }>} */
async function findInstaller() {
  const named = process.env.SSE_CHAOS_PYTHON;
  if (!named && (await run(["uv", "--version"])).ok) {
    return {
      name: "uv",
      create: ["uv", "venv", "--no-project", "--python", ">=3.11"],
      install: (python) => ["uv", "pip", "install", "--compile-bytecode", "--python", python],
    };
  }
  for (const command of named ? [[named]] : PYTHONS) {
    if (!(await run([...command, "-I", "-c", IS_SUITABLE])).ok) continue;
    return {
      name: command[0],
      create: [...command, "-I", "-m", "venv"],
      install: (python) => [python, "-I", "-m", "pip", "install", "--disable-pip-version-check"],
    };
  }
  const wrong = `SSE_CHAOS_PYTHON names ${JSON.stringify(named)}, which is not Python 3.11 or later with venv.`;
  throw new ChaosError("no_python", named ? wrong : NO_PYTHON);
}

/** @param {string} text */
const say = (text) => process.stderr.write(`sse-chaos: ${text}\n`);

/**
 * A build that was interrupted leaves its draft behind.
 * @param {string} cache
 */
function removeOldDrafts(cache) {
  for (const name of fs.readdirSync(cache).filter((name) => DRAFT.test(name))) {
    const draft = path.join(cache, name);
    const { mtimeMs = Date.now() } = fs.statSync(draft, { throwIfNoEntry: false }) ?? {};
    if (Date.now() - mtimeMs > LONGEST_BUILD_MS) fs.rmSync(draft, { recursive: true, force: true });
  }
}

/**
 * Builds in a draft and renames it, so that a half-built environment is never seen. Processes that
 * start together each build a draft, and the first rename wins.
 * @param {string} folder
 * @param {string} pyproject
 */
async function build(folder, pyproject) {
  const installer = await findInstaller();
  fs.mkdirSync(path.dirname(folder), { recursive: true });
  removeOldDrafts(path.dirname(folder));
  const draft = fs.mkdtempSync(`${folder}-draft-`);
  const [python, requirements] = [pythonIn(draft), path.join(draft, "requirements.txt")];
  /** @param {string[]} command */
  const step = async (command) => {
    const { ok, output } = await run(command);
    if (!ok) {
      const message = `sse-chaos could not set up its Python environment with ${installer.name}:`;
      throw new ChaosError("cannot_start", `${message}\n${output.trim()}`);
    }
  };
  const started = Date.now();
  const seconds = () => Math.round((Date.now() - started) / 1000);
  const ticker = setInterval(() => say(`still working (${seconds()} s)`), 10_000);
  try {
    say(`first use: making a Python environment with ${installer.name} in ${folder}`);
    await step([...installer.create, draft]);
    await step([python, "-I", "-c", WRITE_REQUIREMENTS, pyproject, requirements]);
    say("installing the proxy's dependencies");
    await step([...installer.install(python), "--requirement", requirements]);
    try {
      fs.renameSync(draft, folder);
    } catch {
      if (fs.existsSync(pythonIn(folder))) return;
      // An old environment is in the way, and the Python that it linked to is gone.
      fs.rmSync(folder, { recursive: true, force: true });
      fs.renameSync(draft, folder);
    }
    say(`ready after ${seconds()} s; later starts reuse it`);
  } finally {
    clearInterval(ticker);
    fs.rmSync(draft, { recursive: true, force: true });
  }
}

/**
 * The command that runs one of the proxy's modules. The first call builds the environment.
 * @param {string} module
 */
async function pythonCommand(module) {
  const source = sourceFolder();
  const pyproject = path.join(source, "pyproject.toml");
  const hash = createHash("sha256").update(fs.readFileSync(pyproject)).digest("hex").slice(0, 12);
  const folder = path.join(cacheFolder(), `${process.platform}-${process.arch}-${hash}`);
  try {
    if (!fs.existsSync(pythonIn(folder))) await build(folder, pyproject);
  } catch (error) {
    if (error instanceof ChaosError) throw error;
    const message = `sse-chaos cannot write to its cache (${/** @type {Error} */ (error).message}). Set SSE_CHAOS_CACHE to another folder.`;
    throw new ChaosError("cannot_start", message, { cause: error });
  }
  return [pythonIn(folder), "-I", "-c", RUN_MODULE, source, module];
}

module.exports = { pythonCommand, sourceFolder };
