// Writes the generated files in types/ from the proxy's JSON Schemas. With --check, it fails if
// that would change one.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { compile } from "json-schema-to-typescript";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const PRINT_API = `
import json
from sse_chaos.server.control.openapi import api_schemas
from sse_chaos.server.control.routes import DOCUMENTED
print(json.dumps({"$defs": api_schemas(DOCUMENTED)}).replace("#/components/schemas/", "#/$defs/"))
`;

/**
 * A schema lists each type's inherited keys again. So the types that have one of these keys extend
 * the base beside it, which holds all that they have alike.
 */
const BASES = {
  fault: "RuleBase",
  urlPattern: "RequestSelector",
  dataContains: "EventSelector",
  keepUpstreamMs: "EndingOptions",
  forMs: "OutageOption",
  moment: "MomentOption",
  base64: "Message",
  toolCalls: "Answer",
};
/** The long lists of words that several keys take get a name, each known by its first word. */
const LISTS = { text_delta: "Kind", NO_ERROR: "H2Code", middle: "PositionName" };

const ref = (name) => ({ $ref: `#/$defs/${name}` });

function read(text) {
  const [{ $defs }, lists] = [JSON.parse(text), {}];
  const simplify = (key, value) => {
    const list = LISTS[value?.enum?.[0]];
    if (list) {
      lists[list] = value;
      return ref(list);
    }
    // A shared key is defined once, under a name in lower case. An editor shows it only in place.
    const shared = value?.$ref?.match(/\/([a-z][^/]*)$/)?.[1];
    if (shared) return JSON.parse(JSON.stringify($defs[shared]), simplify);
    if (value?.type === "object" && !value.properties) {
      const { anyOf, type = "unknown" } = value.additionalProperties ?? {};
      const tsType = `Record<string, ${anyOf?.map((each) => each.type).join(" | ") ?? type}>`;
      return { description: value.description, tsType: tsType.replace("integer", "number") };
    }
    // A schema that says nothing allows any value, but the compiler would take it for an object.
    for (const each of key === "properties" ? Object.values(value) : []) {
      if (Object.keys(each).every((name) => ["default", "description"].includes(name))) each.tsType = "unknown";
    }
    return value;
  };
  const schema = JSON.parse(text, simplify);
  const types = Object.entries(schema.$defs).filter(([name]) => /^[A-Z]/.test(name));
  return { ...schema, $defs: { ...Object.fromEntries(types), ...lists } };
}

function inherit($defs, key, base) {
  const heirs = Object.values($defs).filter((type) => type !== $defs[base] && type.properties?.[key]);
  const alike = Object.entries(heirs[0].properties).filter(([name, property]) =>
    heirs.every(({ properties }) => isDeepStrictEqual(properties[name], property)),
  );
  $defs[base] ??= { type: "object", properties: Object.fromEntries(alike) };
  for (const heir of heirs) {
    (heir.extends ??= []).push(ref(base));
    for (const name of Object.keys($defs[base].properties)) delete heir.properties[name];
  }
}

async function write(name, schema, source) {
  const compiled = await compile(schema, "Root", {
    bannerComment: `// Generated from ${source} by \`npm run types\`. Do not edit.`,
    // The API's schemas leave room for later fields, but a type with any key would hide a misspelt one.
    additionalProperties: false,
    unreachableDefinitions: true,
    ignoreMinAndMaxItems: true,
    style: { printWidth: 100 },
  });
  const text = compiled
    .replace("export interface Root {}\n", "")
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

const profile = read(fs.readFileSync(`${ROOT}configs/profile.schema.json`, "utf8"));
const rules = Object.entries(profile.$defs).filter(([, { properties }]) => properties?.fault);
// Plain names such as Error and Headers would hide the globals of whoever imports them.
for (const [name, rule] of rules) rule.title = `${name}Rule`;
// The grouped form leaves `fault` out, so only the list of rules requires it.
const listed = rules.map(([, { title, properties }]) => `(${title} & { fault: "${properties.fault.const}" })`);
profile.properties.rules.items = { title: "Rule", description: "One item of `rules`.", tsType: listed.join(" | ") };
for (const [key, base] of Object.entries(BASES)) inherit(profile.$defs, key, base);
await write("profile.d.ts", { ...profile, title: "Profile" }, "configs/profile.schema.json");

const api = read(execFileSync(`${ROOT}.venv/bin/python`, ["-c", PRINT_API], { cwd: ROOT, encoding: "utf8" }));
inherit(api.$defs, "endedBy", "RequestSummary");
await write("api.d.ts", { ...api, type: "object", properties: {} }, "sse_chaos/server/shapes.py");
