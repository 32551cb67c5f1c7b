// The tarball, installed where no runner is.

import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { after, test } from "node:test";
import ts from "typescript";
import { packInto } from "../browser/harness/package.js";
import { runCommand } from "./command.js";

const project = fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos-"));
after(() => fs.rmSync(project, { recursive: true }));
packInto(project);

const installed = path.join(project, "node_modules/sse-chaos");
const { exports } = JSON.parse(fs.readFileSync(path.join(installed, "package.json"), "utf8"));
const entries = Object.entries(exports).filter(([, { types }]) => types?.endsWith(".d.ts"));
const node = (script) =>
  runCommand(["node", "-e", script], { cwd: project, env: { NODE_PATH: "" } });

function declaredValues(file) {
  const { statements } = ts.createSourceFile(
    file,
    fs.readFileSync(file, "utf8"),
    ts.ScriptTarget.Latest,
  );
  return statements.flatMap((statement) => {
    if (statement.isTypeOnly) return [];
    if (ts.isExportDeclaration(statement))
      return statement.exportClause.elements.map(({ name }) => name.text);
    if (!statement.modifiers?.some(({ kind }) => kind === ts.SyntaxKind.ExportKeyword)) return [];
    if (ts.isVariableStatement(statement))
      return statement.declarationList.declarations.flatMap(
        ({ name }) => name.text ?? name.elements.map((each) => each.name.text),
      );
    return ts.isFunctionDeclaration(statement) || ts.isClassDeclaration(statement)
      ? [statement.name.text]
      : [];
  });
}

test("installs nothing else", () => {
  const names = fs.readdirSync(path.dirname(installed)).filter((name) => !name.startsWith("."));
  assert.deepEqual(names, ["sse-chaos"]);
});

test("runs no script as it is installed", () => {
  const lock = JSON.parse(fs.readFileSync(path.join(project, "package-lock.json"), "utf8"));
  const { bin, hasInstallScript } = lock.packages["node_modules/sse-chaos"];
  assert.deepEqual([Object.keys(bin), hasInstallScript], [["sse-chaos"], undefined]);
  // npm also counts `prepare` as an install script, and warns of it.
  const { scripts } = JSON.parse(fs.readFileSync(path.join(installed, "package.json"), "utf8"));
  assert.deepEqual(Object.keys(scripts), ["prepack"]);
});

for (const [subpath, { types }] of entries) {
  const name = path.posix.join("sse-chaos", subpath);
  test(`${name} gives import and require the same values, which are those it declares`, async () => {
    const { output } = await node(`
      const required = require("${name}");
      import("${name}").then((imported) =>
        console.log(Object.keys(required).filter((key) => imported[key] === required[key]).sort().join()));
    `);
    assert.equal(output.trim(), declaredValues(path.join(installed, types)).sort().join());
  });
}

test("without the Playwright runner, `test` says how to get it", async () => {
  assert.match(
    (await node('require("sse-chaos/playwright").test()')).output,
    /npm install -D @playwright\/test/,
  );
});

test("no module imports itself, however indirectly", () => {
  const visit = (file, above) => {
    assert.ok(!above.includes(file), [...above, file].join(" > "));
    const { importedFiles } = ts.preProcessFile(fs.readFileSync(file, "utf8"), true, true);
    for (const { fileName } of importedFiles.filter((each) => each.fileName.startsWith(".")))
      visit(createRequire(file).resolve(fileName), [...above, file]);
  };
  for (const { default: entry } of Object.values(exports))
    if (entry) visit(path.join(installed, entry), []);
});

test("the generated types are up to date", async () => {
  const { code, output } = await runCommand(["node", "clients/js/scripts/types.mjs", "--check"]);
  assert.equal(code, 0, output);
});
