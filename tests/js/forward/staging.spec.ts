// forward.test.js runs these. The first two overlap: the site ends no stream until all forty are open.

import { execFileSync } from "node:child_process";
import { expect, test } from "sse-chaos/playwright";
import {
  lettersIn,
  readInPage,
  readInSharedWorker,
  startServiceWorker,
} from "../../browser/harness/site.js";
import { API } from "./staging.js";

declare const open20: () => Promise<Response[]>;
const dropB = { rules: [{ fault: "drop" as const, urlPattern: "/letters", onNth: 2 }] };

for (const [title, profile, letters] of [
  ["one test meets its faults", dropB, "ac"],
  ["a parallel test meets none", {}, "abc"],
] as const) {
  test(title, async ({ page, chaos }) => {
    await chaos.inject(profile);
    await page.goto("/");
    const bodies = await page.evaluate(async () =>
      Promise.all((await open20()).map((each) => each.text())),
    );
    expect(bodies.map(lettersIn)).toEqual(Array(20).fill(letters));

    expect((await page.evaluate(readInSharedWorker, "/letters")).map(lettersIn)).toEqual([
      letters,
      letters,
    ]);
    await page.evaluate(startServiceWorker);
    expect(lettersIn(await page.evaluate(readInPage, `${API}/letters`))).toBe(letters);
    expect(lettersIn(await (await page.request.get(`${API}/letters`)).text())).toBe(letters);

    expect(await chaos.requests({ urlPattern: "/letters" })).toHaveLength(24);
    expect(await chaos.log()).toHaveLength(profile === dropB ? 24 : 0);
    expect(await page.evaluate(() => navigator.userAgent)).not.toContain("sse-chaos");
  });
}

test("chaos.env sends an unchanged program through the test's scope", async ({ chaos }) => {
  await chaos.inject(dropB);
  const env = { ...process.env, ...chaos.env };
  const body = execFileSync("curl", ["-sS", "-b", "login=ada", `${API}/letters`], { env });
  expect(lettersIn(String(body))).toBe("ac");
});

test.describe("with another option set in the spec", () => {
  test.use({ chaosOptions: { strict: false } });

  test("the audit names a refused host that kept a rule from firing", async ({ page, chaos }) => {
    await chaos.inject(dropB);
    await expect(page.goto("https://other.test")).rejects.toThrow();
    await expect(chaos.assertApplied()).rejects.toThrow(/other\.test/);
  });
});
