// Many of these fail on purpose. vitest.test.js runs them and reads the report.

import { execFileSync } from "node:child_process";
import { createTest, expect, test } from "sse-chaos/vitest";
import { lettersIn, lettersWithout } from "../../browser/harness/site.js";

const read = async (chaos) =>
  lettersIn(await (await fetch(`${await chaos.origin()}/letters`)).text());
const losing = (onNth, options) =>
  async function ({ chaos }) {
    await chaos.inject(lettersWithout(onNth), options);
    await read(chaos);
  };

for (const [onNth, letters] of [
  [1, "bc"],
  [2, "ac"],
]) {
  test.concurrent(`gets ${letters}`, async ({ chaos }) => {
    await chaos.inject(lettersWithout(onNth));
    expect(await read(chaos)).toBe(letters);
  });
}

test("is strict", losing(20));
test("opts out for one profile", losing(20, { strict: false }));
createTest({ strict: false })("opts out for a file", losing(21));

const extended = test.extend({
  own: async ({}, use) => use(20).then(() => console.warn("own fixture torn down")),
});
extended("is strict when extended", ({ own, chaos }) => losing(own)({ chaos }));

let tries = 0;
test("meets its fault in a retry", ({ chaos }) => losing(tries++ ? 2 : 20)({ chaos }));

test("is strict and resets", async ({ chaos }) => {
  await chaos.inject(lettersWithout(20));
  await chaos.reset();
});

test("fails by itself", async ({ chaos }) => {
  const { fixtures, rules } = lettersWithout(2);
  const login = { fault: "headers", requestHeaders: { Authorization: process.env.SECRET } };
  await chaos.inject({ fixtures, rules: [...rules, login], seed: 77 });
  expect(await read(chaos)).toBe("abc");
});

test("fails before its fault", async ({ chaos }) => {
  await chaos.inject({ rules: [{ name: "unreached", fault: "drop" }] });
  throw new Error("its own error");
});

const knownBug = (onNth) =>
  async function ({ chaos }) {
    await losing(onNth)({ chaos });
    throw new Error("a known bug");
  };
test.fails("is expected to fail", knownBug(2));
test.fails("is expected to fail, and does with no fault", knownBug(20));
test.fails("is expected to fail, and only its audit does", losing(20));

test("skips", async ({ chaos, skip }) => {
  await chaos.inject(lettersWithout(20));
  skip();
});

test("has no seed (it's $1)", async ({ chaos }) => {
  throw new Error(`seed ${(await chaos.inject("rules: []")).seed}`);
});

test("gives env to a program", async ({ chaos }) => {
  await chaos.inject(lettersWithout(2));
  const env = { ...process.env, ...chaos.env };
  const body = execFileSync("curl", ["-sS", "https://api.test/letters"], { env });
  expect(lettersIn(String(body))).toBe("ac");
});

const absent = createTest({ url: process.env.ABSENT_URL });
absent("has no proxy", losing(1));
absent("needs no proxy", () => {});
