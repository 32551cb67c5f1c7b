// Writes types/profile.d.ts from the profile's JSON Schema.

import fs from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { writeTypes } from "./write-types.mjs";

const SCHEMA = new URL("../../../configs/profile.schema.json", import.meta.url);

// The long lists of words that several keys take get a name, each known by its first word.
const LIST_NAMES = { text_delta: "Kind", NO_ERROR: "H2Code", middle: "PositionName" };
const lists = {};
const schema = JSON.parse(fs.readFileSync(SCHEMA, "utf8"), (_, value) => {
  const name = LIST_NAMES[value?.enum?.[0]];
  if (name) lists[name] = value;
  return name ? { $ref: `#/$defs/${name}` } : value;
});
const $defs = Object.assign(schema.$defs, lists);

// The schema defines a shared key once, under a name in lower case. The types spell it out in
// place, where an editor shows its description.
const isKey = (name) => /^[a-z]/.test(name);
for (const { properties = {} } of Object.values($defs)) {
  for (const [key, { $ref = "" }] of Object.entries(properties)) {
    const name = $ref.split("/").at(-1);
    if (isKey(name)) properties[key] = structuredClone($defs[name]);
  }
}
for (const name of Object.keys($defs).filter(isKey)) delete $defs[name];

// Plain names such as Error and Headers would hide the globals of whoever imports them.
const faults = Object.keys($defs).filter((name) => $defs[name].properties?.fault);
for (const [name, definition] of Object.entries($defs)) {
  definition.title = faults.includes(name) ? `${name}Rule` : name;
  for (const property of Object.values(definition.properties ?? {})) {
    // A schema that says nothing allows any value, but the compiler would take it for an object.
    if (Object.keys(property).every((key) => ["default", "description"].includes(key)))
      property.tsType = "unknown";
  }
}

const shared = Object.entries($defs[faults[0]].properties).filter(([key, property]) =>
  faults.every((name) => isDeepStrictEqual($defs[name].properties[key], property)),
);
$defs.RuleBase = {
  type: "object",
  additionalProperties: false,
  properties: Object.fromEntries(shared),
};
for (const name of faults) {
  $defs[name].extends = [{ $ref: "#/$defs/RuleBase" }];
  for (const [key] of shared) delete $defs[name].properties[key];
}

// The grouped form leaves `fault` out, so only the list of rules requires it.
const rule = faults
  .map((name) => `(${name}Rule & { fault: "${$defs[name].properties.fault.const}" })`)
  .join(" | ");
schema.properties.rules.items = {
  title: "Rule",
  description: "One item of `rules`.",
  tsType: rule,
};

await writeTypes("profile.d.ts", { ...schema, title: "Profile" }, "configs/profile.schema.json");
