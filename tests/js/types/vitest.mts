// Compiled, never run.

import { createTest, expect, test, type ChaosFixture } from "sse-chaos/vitest";

test("is typed", async ({ chaos }) => {
  await chaos.inject("split-utf8", { strict: false });
  expect(chaos.env.HTTPS_PROXY).toContain(await chaos.origin());
  // @ts-expect-error: only Playwright can route
  await chaos.inject({}, { route: "**" });
});

createTest({ strict: false }).extend({ own: 1 })("extends", ({ chaos }) => {
  void (chaos satisfies ChaosFixture);
});
