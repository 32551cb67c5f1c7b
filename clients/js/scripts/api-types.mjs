// Writes types/api.d.ts from the shapes of the control API, which are written in Python.

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { writeTypes } from "./write-types.mjs";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const PRINT_SCHEMAS = `
import json
from sse_chaos.server.control.openapi import api_schemas
from sse_chaos.server.control.routes import DOCUMENTED
print(json.dumps(api_schemas(DOCUMENTED)))
`;

const printed = execFileSync(`${ROOT}.venv/bin/python`, ["-c", PRINT_SCHEMAS], { cwd: ROOT });
const $defs = JSON.parse(printed.toString().replaceAll("#/components/schemas/", "#/$defs/"));
// The schemas leave room for later fields, but a type with any key would hide a misspelt one.
for (const definition of Object.values($defs)) definition.additionalProperties ??= false;

// The compiler needs a root that reaches every definition. write-types.mjs takes it out again.
const properties = Object.fromEntries(
  Object.keys($defs).map((name) => [name, { $ref: `#/$defs/${name}` }]),
);
await writeTypes(
  "api.d.ts",
  {
    title: "Shapes",
    type: "object",
    properties,
    required: Object.keys(properties),
    additionalProperties: false,
    $defs,
  },
  "sse_chaos/server/shapes.py",
);
