// This fails with its seeds. fixture.test.js runs it with retries.

import { getChaosSeed, injectChaos, test } from "sse-chaos/playwright";

test("has no seed", async ({ page, chaos }) => {
  await injectChaos(page, {});
  throw new Error(`${await getChaosSeed(page)} ${(await chaos.inject("rules: []")).seed}`);
});
