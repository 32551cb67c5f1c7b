// Packs clients/js and installs the tarball as node_modules/sse-chaos, so that tests get what users
// get. Each version has its own folder and the link is swapped atomically, so runs can overlap.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const SOURCE = path.join(ROOT, "clients/js");
const MODULES = path.join(ROOT, "node_modules");

/** Packs `source` and installs the tarball, and nothing else, in the empty `folder`. */
export function packInto(folder, source = SOURCE) {
  const npm = (cwd, ...args) =>
    execFileSync("npm", [...args, "--loglevel=error"], { cwd, encoding: "utf8" });
  const tarball = npm(source, "pack", "--pack-destination", folder).trim();
  fs.writeFileSync(path.join(folder, "package.json"), "{}");
  npm(
    folder,
    "install",
    "--prefix",
    folder,
    "--offline",
    "--no-audit",
    "--no-fund",
    `./${tarball}`,
  );
}

function sourceHash() {
  const hash = createHash("sha256");
  for (const name of fs.readdirSync(SOURCE, { recursive: true }).sort()) {
    const file = path.join(SOURCE, name);
    if (!name.endsWith(".tgz") && fs.statSync(file).isFile())
      hash.update(name).update(fs.readFileSync(file));
  }
  return hash.digest("hex").slice(0, 16);
}

export function installPackage() {
  // Below node_modules, so that the package finds the runners there.
  const cache = path.join(MODULES, ".cache/sse-chaos");
  const installed = path.join(cache, sourceHash());
  fs.mkdirSync(cache, { recursive: true });
  if (!fs.existsSync(installed)) {
    const draft = fs.mkdtempSync(path.join(cache, "draft-"));
    try {
      packInto(draft);
      fs.renameSync(draft, installed);
    } catch (error) {
      fs.rmSync(draft, { recursive: true, force: true });
      if (!fs.existsSync(installed)) throw error;
    }
  }
  const link = path.join(cache, `link-${process.pid}`);
  fs.symlinkSync(path.join(installed, "node_modules/sse-chaos"), link);
  fs.renameSync(link, path.join(MODULES, "sse-chaos"));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) installPackage();
