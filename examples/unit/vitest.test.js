import { expect, test } from "sse-chaos/vitest";
import { ask } from "./ask.cjs";

test("does not take an early end for success", async ({ chaos }) => {
  await chaos.inject({ rules: [{ fault: "close", eventType: "token", onNth: 3 }] });
  await expect(ask(await chaos.origin())).rejects.toThrow("incomplete");
});
