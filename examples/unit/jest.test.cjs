const { createClient } = require("sse-chaos");
const { ask } = require("./ask.cjs");

let chaos;
beforeEach(() => (chaos = createClient().newScope()).inject({}, { holdAudit: true }));
afterEach(() => chaos.assertApplied().finally(() => chaos.reset({ dropAudit: true })));

test("does not take an early end for success", async () => {
  await chaos.inject({ rules: [{ fault: "close", eventType: "token", onNth: 3 }] });
  await expect(ask(await chaos.origin())).rejects.toThrow("incomplete");
});
