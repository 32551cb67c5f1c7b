import { expect, type Page } from "@playwright/test";
import { test, token, type Bench } from "./inspector/bench";
import { playShowcase, PROFILE } from "./inspector/showcase.js";

const labels = (page: Page) => page.locator("#lanes .label text");
const pieces = (page: Page) => page.locator("[data-side=delivered] pre");
const requests = (page: Page) => page.getByRole("region", { name: "Requests" }).getByRole("button");

const VIEWS = { page: (bench: Bench) => bench.show(), report: (bench: Bench) => bench.showReport() };

test("a live stream appears, grows and ends", async ({ bench, page }) => {
  await bench.put({ fault: "drop", onNth: 2 });
  await bench.show();
  await expect(page.getByText("No stream to show")).toBeVisible();
  const stream = await bench.open("/chat?q=1");
  await expect(page.getByRole("heading", { name: "GET /chat?q=1" })).toBeVisible();
  stream.send(token("one"));
  await expect(bench.rows).toHaveText([/one/]);
  await expect(bench.state).toHaveText("open");
  stream.send(token("two"), token("three"));
  await expect(bench.rows).toHaveText([/one/, /dropped.*two.*drop-1/, /three/]);
  await expect(labels(page)).toHaveText(["drop"]);
  stream.end();
  await expect(bench.state).toHaveText("clean end, by the upstream");
  await expect(requests(page)).toHaveText([/3 in, 2 out.*drop/]);
});

test("it opens on the default scope, leaves no request there, and lists the others", async ({ bench, page }) => {
  await bench.play(token("mine"));
  await page.goto(`${bench.url}/__chaos`);
  await expect(page.getByLabel("Scope")).toHaveValue("default");
  await page.getByLabel("Scope").selectOption(bench.scope);
  await expect(bench.rows).toHaveText([/mine/]);
  await page.reload();
  await expect(bench.rows).toHaveText([/mine/]);
  await expect(page.getByRole("option", { name: "default (0 requests)" })).toBeAttached();
});

test("it follows the newest stream until one is chosen", async ({ bench, page }) => {
  await bench.play(token("first"), "/a");
  await bench.show();
  await expect(bench.rows).toHaveText([/first/]);
  await bench.play(token("second"), "/b");
  await expect(bench.rows).toHaveText([/second/]);
  await requests(page).last().click();
  await bench.play(token("third"), "/c");
  await expect(requests(page)).toHaveCount(3);
  await expect(bench.rows).toHaveText([/first/]);
  await expect(page.getByLabel("Follow")).not.toBeChecked();
  await page.getByLabel("Follow").check();
  await expect(bench.rows).toHaveText([/third/]);
  expect(page.url()).not.toContain("request=");
  await page.getByLabel("Follow").uncheck();
  await expect(page).toHaveURL(/request=3/);
  await page.getByLabel("Filter requests by URL").fill("/b");
  await expect(requests(page)).toHaveText([/GET \/b/]);
});

test("a stream stays on show when its scope goes, and a new scope of that name starts afresh", async ({
  bench,
  page,
}) => {
  await bench.put({ fault: "duplicate" });
  await bench.play(token("old"));
  const fetched = page.waitForResponse(/\/delivered/);
  await bench.show();
  await fetched;
  await expect(requests(page)).toHaveText([/duplicate/]);
  await bench.call("POST", "reset");
  await expect(page.getByText("This scope is gone. The page shows it as it last was.")).toBeVisible();
  await bench.rows.click();
  await expect(pieces(page)).toHaveText([/old.*old/s]);
  await bench.put({ fault: "drop" });
  await bench.play(token("new"));
  await expect(bench.rows).toHaveText([/new/]);
  await expect(requests(page).locator(".chip")).toHaveText(["drop"]);
  await expect(page.getByText("This scope is gone")).toBeHidden();
});

test("a rule that never matched comes first and says so", async ({ bench, page }) => {
  await bench.put(
    { fault: "drop", onNth: 1 },
    { fault: "close", onNth: 9 },
    { name: "typo", fault: "drop", eventType: "tokn" },
  );
  await bench.play(token(0) + token(1));
  await bench.show();
  await expect(page.locator("#rules tr")).toHaveText([/typonever matched$/, /drop-121$/, /close-12never$/]);
});

for (const [name, show] of Object.entries(VIEWS)) {
  test(`the ${name} names every fault, with labels that do not overlap`, async ({ bench, page }) => {
    const { components } = await (await bench.call("GET", "openapi.json")).json();
    const faults = Object.values<{ properties?: { fault?: { const?: string } } }>(components.schemas).flatMap(
      (schema) => schema.properties?.fault?.const ?? [],
    );
    expect(new Set(PROFILE.rules.map(({ fault }) => fault))).toEqual(new Set(faults));
    await playShowcase(bench.url, bench.scope);
    await show(bench);
    await expect(requests(page)).toHaveCount(6);
    await expect(page.locator("#facts")).toContainText("HTTP/1.1 200");

    const shapes = new Map<string, string>();
    const endings = ["reset", "aborted", "no answer", "HTTP 503", "disconnected", "aborted"];
    for (const [place, ending] of endings.entries()) {
      await requests(page).nth(place).click();
      await expect(page.locator(".ending")).toHaveText(ending);
      for (const axis of ["Order", "Time"]) {
        await bench.button(axis).click();
        const drawn = await page.locator("#lanes .label").evaluateAll((all) =>
          all.map((label) => ({
            fault: label.textContent!.split(" ")[0],
            shape: label.querySelector("path")!.getAttribute("d")!,
            box: label.getBoundingClientRect().toJSON() as DOMRect,
          })),
        );
        for (const { fault, shape, box } of drawn) {
          shapes.set(fault, shape);
          const touched = drawn.filter(
            ({ box: b }) => b.left < box.right && box.left < b.right && b.top < box.bottom && box.top < b.bottom,
          );
          expect(touched.map((label) => label.fault)).toEqual([fault]);
          expect(box.right).toBeLessThanOrEqual(page.viewportSize()!.width);
        }
      }
    }
    expect(new Set(shapes.keys())).toEqual(new Set(faults));
    expect(new Set(shapes.values()).size).toBe(shapes.size);
  });

  test(`the ${name} shows cuts, line endings and broken characters`, async ({ bench, page }) => {
    await bench.put(
      { fault: "split", at: ["utf8", "crlf"], onNth: 1, gapMs: 0 },
      { fault: "truncate", keep: 8, onNth: 3 },
    );
    await bench.play("data: é\r\n\ndata: a\u2028b\u202E\n\ndata: abcdef\n\n");
    await show(bench);
    await bench.rows.nth(0).click();
    await expect(pieces(page)).toHaveText(["data: \\xC3", "\\xA9CR", "LF LF"]);
    await expect(page.getByText("cut, then chunk")).toHaveCount(2);
    await expect(page.locator("[data-side=upstream] pre")).toHaveText("data: éCRLF LF");
    await bench.rows.nth(1).click();
    await expect(pieces(page)).toHaveText(["data: aU+2028bU+202ELF LF"]);
    await page.locator(".label[data-fault=truncate]").click();
    await expect(pieces(page)).toHaveText(["data: ab"]);
    await expect(page.getByText("cut off: 6 bytes never sent")).toBeVisible();
  });

  test(`in the ${name}, markup in data, a URL or a rule's name stays text`, async ({ bench, page }) => {
    const markup = `</script><img/src=x/onerror="window.ran=1"><b>`;
    await bench.put({ name: markup, fault: "inject", send: { event: markup, data: markup } });
    await bench.play(`event: ${markup}\nid: ${markup}\ndata: ${markup}\n\n`, `/${markup}`);
    await show(bench);
    for (const place of ["#stream-title", "#requests", "#rules", "#bytes"])
      await expect(page.locator(place)).toContainText(markup);
    for (const cell of [".type", ".data", ".rule"])
      await expect(bench.rows.locator(cell)).toContainText([markup, markup]);
    await bench.rows.first().click();
    await expect(pieces(page)).toContainText(`data: ${markup}`);
    await expect(page.locator("#bytes-title")).toHaveText(`#0 ${markup}, id ${markup}`);
    await expect(page.locator("img, b")).toHaveCount(0);
    expect(await page.evaluate(() => "ran" in window)).toBe(false);
  });
}

test("no rule is called unmatched until its profile has met a stream", async ({ bench, page }) => {
  const [rules, audit] = [page.locator("#rules tr"), page.locator("#audit")];
  await bench.show();
  for (const name of ["first", "second"]) {
    await bench.put({ name, fault: "drop", eventType: "tokn" });
    await expect(rules).toHaveText([`drop: ${name}00`]);
    await expect(audit).toBeHidden();
    await bench.play(token(0));
    await expect(rules).toHaveText([/never matched$/]);
    await expect(audit).toContainText(`rule '${name}' never matched`);
  }
});

test("a report shows the audit's problems, and its seed to the last digit", async ({ bench, page }) => {
  await bench.putText("seed: 9007199254740993\nrules: [{fault: close, onNth: 9}]");
  await bench.play(token(0));
  await bench.showReport();
  await expect(page.locator("#problems li")).toContainText(["`onNth` is 9", "no fault was applied"]);
  await expect(page.locator("#about")).toContainText("seed 9007199254740993");
});

test("a request that the scope lacks, and a scope that the proxy lacks, are said to be so", async ({ bench, page }) => {
  await bench.play(token("here"));
  await page.goto(`${bench.url}/__chaos/?scope=${bench.scope}&request=99`);
  await expect(page.getByRole("heading", { name: "This scope has no request 99" })).toBeVisible();
  await page.getByLabel("Follow").check();
  await expect(bench.rows).toHaveText([/here/]);
  await page.goto(`${bench.url}/__chaos/?scope=nobody`);
  await expect(page.getByText("The proxy has no scope “nobody”")).toBeVisible();
});

test("a binary frame's data is shown as it was delivered", async ({ bench, page }) => {
  const fixtures = [{ contentType: "application/vnd.amazon.eventstream", events: [{ data: { text: "é" } }] }];
  await bench.call("PUT", "profile", { fixtures, rules: [{ fault: "corrupt", set: { text: "ü" } }] });
  await (await fetch(`${bench.url}/model`, { headers: { "X-Chaos-Scope": bench.scope } })).arrayBuffer();
  await bench.show();
  await expect(bench.rows).toHaveText([/chunk.*"text":"é"/]);
  await bench.rows.first().click();
  await expect(page.locator(".frame-data")).toHaveText('{"text":"ü"}');
});

test("Faults only leaves out a fault that was not applied", async ({ bench, page }) => {
  await bench.put({ fault: "split", at: ["utf8"], gapMs: 0 });
  await bench.play(token("plain") + token("é"));
  await bench.show();
  await expect(bench.rows).toHaveText([/plain.*not applied/, /é/]);
  await page.getByLabel("Faults only").check();
  await expect(bench.rows).toHaveText([/é/]);
});

test("a 502 shows its reason, in the list and in full", async ({ bench, page }) => {
  const answer = await fetch(`${bench.url}/broken`, { headers: { "X-Chaos-Scope": bench.scope } });
  expect(answer.status).toBe(502);
  const [{ error }] = (await (await bench.call("GET", "requests")).json()).requests;
  await bench.show();
  await expect(page.locator("#failure")).toHaveText(error);
  await expect(requests(page)).toContainText([error]);
});

test("the empty page gives an address that works, and the ready profiles", async ({ bench, page }) => {
  await bench.show();
  await expect(page.getByText("To try it without an app")).toBeVisible();
  await expect(page.getByRole("link", { name: "demo chat" })).toBeHidden();
  await page.getByRole("button", { name: /^split-utf8 \S/ }).click();
  await bench.button("Apply").click();
  await expect(page.locator("#rules tr").first()).toContainText("split");
  await fetch(`${await page.locator("#traffic-address").textContent()}/broken`);
  await expect(requests(page)).toContainText(["GET /broken"]);
});

test("a report has no buttons that act", async ({ bench }) => {
  (await bench.open()).send(token(0));
  await bench.showReport();
  await expect(bench.state).toHaveText("open");
  await expect(bench.button("Close").or(bench.button("Edit profile"))).toHaveCount(0);
});

test("a delay is a slant, and a drop a hole where its event was due", async ({ bench, page }) => {
  await bench.put({ fault: "drop", onNth: 1 }, { fault: "delay", delayMs: 500 });
  await bench.play(token(0) + token(1));
  await bench.show();
  await bench.button("Time").click();
  const { timeline, faults } = await (await bench.call("GET", "requests/1")).json();
  const [came, sent] = [timeline[1].arrivedMs, timeline[1].pieces[0].ms];
  const box = (shape: string) =>
    page.locator(shape).evaluate((path: SVGPathElement) => [path.getBBox().x, path.getBBox().width]);
  const [[left, width], hole, zero] = await Promise.all([box(".link.time"), box(".hole"), box(".grid >> nth=0")]);
  const x = (ms: number) => zero[0] + (ms * width) / (sent - came);
  expect(width).toBeGreaterThan(20);
  expect(left).toBeCloseTo(x(came), -1);
  expect(hole[0] + hole[1] / 2).toBeCloseTo(x(faults.find(({ fault }: { fault: string }) => fault === "drop").ms), -1);
});

test("a cut is listed where it fell, and the record that it fell in is part-filled", async ({ bench, page }) => {
  await bench.put({ fault: "cut", afterBytes: token(0).length + 5 });
  await bench.play([0, 1, 2].map(token).join(""));
  await bench.show();
  await expect(bench.rows.locator(".data")).toHaveText(["0", "1", "afterBytes: 27, end: abort", "2"]);
  await expect(page.locator("#lanes .hole")).toHaveCount(1);
  await bench.rows.nth(1).click();
  await expect(page.getByText("cut off: 17 bytes never sent")).toBeVisible();
});

test("what a compressor holds is waiting, and then goes out in one write", async ({ bench, page }) => {
  await bench.put({ fault: "compress", flush: false }, { fault: "inject", onNth: 1, send: { data: "added" } });
  const stream = await bench.open();
  await bench.show();
  for (const n of [0, 1]) {
    stream.send(token(n));
    await expect(bench.rows.locator(".fate")).toHaveText(Array(n + 2).fill("waiting"));
  }
  await expect(page.locator("#facts")).toContainText("gzipped, and held to the end");
  expect(stream.received).toBe("");
  stream.end();
  await expect(bench.rows.locator(".fate")).toHaveCount(0);
  await bench.rows.last().click();
  await expect(page.getByText("shared with 2 other records")).toBeVisible();
});

test("the heading tells of a lost head, an idle close and an upstream that is kept", async ({ bench, page }) => {
  await bench.put(
    { fault: "cut", urlPattern: "/lost", afterBytes: 0 },
    { fault: "close", urlPattern: "/idle", idleMs: 50, end: "disconnect" },
    { fault: "close", urlPattern: "/kept", onNth: 1, end: "reset", keepUpstreamMs: 2000 },
  );
  await bench.show();
  await expect(fetch(`${bench.url}/lost`, { headers: { "X-Chaos-Scope": bench.scope } })).rejects.toThrow();
  await expect(page.locator("#facts")).toContainText(/^aborted, by a fault.*the client got no head/);
  await bench.open("/idle");
  await expect(page.locator("#facts")).toContainText(/^disconnected, by a fault.*after 50 ms of silence/);
  await bench.play(token(0), "/kept");
  await expect(page.locator("#facts")).toContainText(/^reset, by a fault.*upstream kept for up to 2.00 s more/);
});

test("10,000 events make a small document, and the keyboard reaches each", async ({ bench, page }) => {
  await bench.put({ fault: "drop", everyNth: 7 });
  await bench.play(Array.from({ length: 10_000 }, (_, n) => token(`n${n}.`)).join(""));
  await bench.show();
  await expect(page.locator("#event-count")).toHaveText("10,000 rows");
  expect(await page.locator("*").count()).toBeLessThan(1500);
  await page.getByLabel("Faults only").focus();
  await page.keyboard.press("Tab");
  await page.keyboard.press("End");
  await expect(pieces(page)).toContainText("n9999.");
  await page.keyboard.press("ArrowUp");
  await expect(page.getByRole("option", { selected: true }).filter({ hasText: "n9998." })).toBeInViewport();

  await page.locator("#lanes").focus();
  for (let times = 0; times < 10; times++) await page.keyboard.press("+");
  await expect(labels(page).first()).toHaveText("drop");
  await page.keyboard.press("ArrowLeft");
  await expect(pieces(page)).toContainText("n9997.");
  await page.keyboard.press("0");
  await expect(labels(page).first()).toContainText("drop ×");

  await page.getByLabel("Faults only").check();
  await expect(page.locator("#event-count")).toHaveText("1,428 of 10,000 rows");
  await page.getByLabel("Filter events").fill("n13.");
  await expect(bench.rows).toHaveText([/dropped.*n13\./]);
});

test("a stream past the kept size says so, and its later faults are still listed", async ({ bench, page }) => {
  await bench.put({ fault: "drop", onNth: 3 });
  await bench.play(token("é".repeat(400_000)).repeat(2) + token("late"));
  await bench.show();
  await expect(page.getByText("Only the start of this stream was kept")).toBeVisible();
  await expect(bench.rows.last()).toHaveText(/late.*drop-1/);
  await bench.rows.first().click();
  await expect(page.locator("[data-side=upstream] pre")).toHaveText(
    /^event: tokenLF\sdata: é+… [\d,]+ bytes …é+LF\sLF\s$/,
  );
});

test("the theme is the system's until one is picked", async ({ bench, page }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await bench.show();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(20, 23, 28)");
  await page.getByLabel("Theme").selectOption("light");
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
});
