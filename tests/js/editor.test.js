import assert from "node:assert/strict";
import { test } from "node:test";
import { asYaml } from "../../sse_chaos/server/control/inspector/static/editor.js";

test("the inspector's text of the rules in force names what it leaves out", () => {
  const text = asYaml({ seed: 3, rules: [{ fault: "drop", matched: 1, fired: 1 }] });
  const [, comment, profile] = text.match(/^((?:#.*\n)*)([^]*)/);
  assert.match(comment, /fixtures[^]*claim[^]*framings[^]*sameEveryAttempt/);
  assert.equal(profile, "seed: 3\nrules:\n  - {fault: drop}\n");
});
