// Packs clients/js and installs the tarball as node_modules/sse-chaos, so that tests get what users
// get. Each version has its own folder and the link is swapped atomically, so runs can overlap.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const PACKED = ["clients/js", "sse_chaos", "configs", "pyproject.toml"];
const MODULES = path.join(ROOT, "node_modules");

const isSource = (file) => !/(__pycache__|clients.js.proxy|\.tgz$)/.test(file);

/**
 * Packs the package and installs the tarball, and nothing else, in the empty `folder`. It packs a
 * copy of the sources, since packing writes among them. Returns the tarball's name.
 */
export function packInto(folder) {
  const npm = (cwd, ...args) =>
    execFileSync("npm", [...args, "--loglevel=error"], { cwd, encoding: "utf8" });
  const copy = fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos-source-"));
  for (const name of PACKED)
    fs.cpSync(path.join(ROOT, name), path.join(copy, name), { recursive: true, filter: isSource });
  const packing = ["pack", "--ignore-scripts=false", "--pack-destination", folder];
  const tarball = npm(path.join(copy, "clients/js"), ...packing)
    .trim()
    .split("\n")
    .at(-1);
  fs.rmSync(copy, { recursive: true });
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
  return tarball;
}

function sourceHash() {
  const hash = createHash("sha256");
  const below = (file) =>
    fs.statSync(file).isFile()
      ? [file]
      : fs.readdirSync(file).flatMap((name) => below(path.join(file, name)));
  for (const file of PACKED.flatMap((name) => below(path.join(ROOT, name))).filter(isSource))
    hash.update(file).update(fs.readFileSync(file));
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
