import assert from "node:assert/strict";
import { test } from "node:test";
import { asYaml } from "../../sse_chaos/server/control/inspector/static/profile-text.js";

test("the inspector's text of the rules in force names what it leaves out", () => {
  const text = asYaml({ scope: "a", seed: 3, settleMs: 0, rules: [{ fault: "drop", matched: 1, fired: 1 }] });
  const [, comment, profile] = text.match(/^((?:#.*\n)*)([^]*)/);
  assert.match(comment, /fixtures, framings and claim/);
  assert.equal(profile, "seed: 3\nsettleMs: 0\nrules:\n  - {fault: drop}\n");
});
