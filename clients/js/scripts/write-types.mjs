import fs from "node:fs";
import { compile } from "json-schema-to-typescript";

/** Compiles a JSON Schema and its `$defs` to types/NAME. With --check, it only compares. */
export async function writeTypes(name, schema, source) {
  const compiled = await compile(schema, schema.title, {
    bannerComment: `// Generated from ${source} by \`npm run types\`. Do not edit.`,
    unreachableDefinitions: true,
    ignoreMinAndMaxItems: true,
    style: { printWidth: 100 },
  });
  const text = compiled
    .replace(/^export interface Shapes \{[^}]*\}\n/m, "")
    .replaceAll(/(\n \*)?\n \* This interface was referenced by .*\n \* via .*/g, "")
    .replaceAll("/**\n */\n", "")
    .replaceAll(/\/\*\*\n +\* (.*)\n +\*\//g, "/** $1 */");

  const file = new URL(`../types/${name}`, import.meta.url);
  if (!process.argv.includes("--check")) {
    fs.writeFileSync(file, text);
  } else if (fs.readFileSync(file, "utf8") !== text) {
    console.error(`clients/js/types/${name} no longer matches ${source}. Run \`npm run types\`.`);
    process.exitCode = 1;
  }
}
