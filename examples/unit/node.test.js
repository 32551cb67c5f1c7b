import assert from "node:assert/strict";
import { test } from "node:test";
import { createClient } from "sse-chaos";
import { ask } from "./ask.cjs";
import setup from "./start-proxy.mjs";

await setup();

test("does not take an early end for success", async (t) => {
  const chaos = createClient().newScope(t.name);
  await chaos.inject({}, { holdAudit: true });
  t.after(() => chaos.assertApplied().finally(() => chaos.reset({ dropAudit: true })));

  await chaos.inject({ rules: [{ fault: "close", eventType: "token", onNth: 3 }] });
  await assert.rejects(ask(await chaos.origin()), /incomplete/);
});
