// What a browser itself sees of the endings on HTTP/2, where streams share one connection.

import type { Page } from "@playwright/test";
import { expect, test } from "./harness/wire.js";

const fixtures = [{ urlPattern: "/wire", events: [..."abc"].map((data) => ({ data })) }];
const holdSibling = { fault: "stall", queryParams: { sibling: "1" }, onNth: 2 } as const;
const onVictim = { queryParams: { victim: "1" } };

test.use({
  baseURL: process.env.SSE_CHAOS_URL?.replace("http:", "https:"),
  ignoreHTTPSErrors: true,
});

/** Gives the letters of the answer, or "error". */
const read = (page: Page, url: string, method = "GET") =>
  page.evaluate(
    ([url, method]) =>
      fetch(url, { method })
        .then((response) => response.text())
        .then(
          (text) => text.replace(/data:|\s/g, ""),
          () => "error",
        ),
    [url, method],
  );

for (const [end, victim, sibling] of [
  ["clean", "ab", "abc"],
  ["abort", "error", "abc"],
  ["reset", "error", "abc"],
  ["disconnect", "error", "error"],
  ["goaway", "error", "error"],
] as const) {
  test(`the ${end} ending gives its stream ${victim}, and a sibling ${sibling}`, async ({
    page,
    chaos,
  }, { project }) => {
    test.skip(project.name === "webkit" && end !== "clean", "libsoup never reports such a failure");
    await chaos.inject({
      fixtures,
      rules: [holdSibling, { fault: "close", ...onVictim, onNth: 2, end }],
    });
    const reading = read(page, "/wire?sibling=1");
    await chaos.waitFor("sse:stall");
    expect(await read(page, "/wire?victim=1")).toBe(victim);
    if (sibling !== "error") await chaos.release();
    expect(await reading).toBe(sibling);
    expect(await chaos.requests({ urlPattern: "/wire" })).toMatchObject([
      { protocol: "HTTP/2" },
      { protocol: "HTTP/2" },
    ]);
  });
}

for (const method of ["GET", "POST"]) {
  test(`refuse is one visible error for a ${method}, and spares a sibling`, async ({
    page,
    chaos,
  }) => {
    await chaos.inject({
      fixtures,
      rules: [holdSibling, { fault: "refuse", ...onVictim, attempt: 1 }],
    });
    const reading = read(page, "/wire?sibling=1");
    await chaos.waitFor("sse:stall");
    // A silent retry would be the second attempt, and succeed.
    expect(await read(page, "/wire?victim=1", method)).toBe("error");
    expect(await chaos.log({ type: "http:refuse" })).toMatchObject([
      { detail: { protocol: "HTTP/2" } },
    ]);
    await chaos.release();
    expect(await reading).toBe("abc");
  });
}
