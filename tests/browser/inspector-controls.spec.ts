import { expect, type Page } from "@playwright/test";
import { readFile } from "node:fs/promises";
import net from "node:net";
import { startProxy } from "./harness/proxy.js";
import { test, token } from "./inspector/bench";

const editor = (page: Page) => page.getByLabel("Profile, as YAML or JSON");

test("Stall, Step and Release act on the stream, by keyboard", async ({ bench, page }) => {
  const stream = await bench.open();
  await bench.show();
  await expect(bench.button("Stall")).toBeEnabled();
  await expect(bench.button("Step")).toBeDisabled();
  await bench.button("Stall").press("Enter");
  await expect(bench.state).toHaveText("stalled");
  stream.send(token(0), token(1), token(2), token(3));
  await expect(bench.rows.locator(".fate")).toHaveText(["next", "waiting", "waiting", "waiting"]);
  expect(stream.received).toBe("");

  await page.keyboard.press("Tab");
  for (const sent of [token(0), token(0) + token(1)]) {
    await page.keyboard.press("Enter");
    await expect.poll(() => stream.received).toBe(sent);
  }
  await expect(bench.rows.locator(".fate")).toHaveCount(2);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect.poll(() => stream.received).toBe([0, 1, 2, 3].map(token).join(""));
  await expect(bench.state).toHaveText("open");
});

test("while stepping, the next event is in view and each silence is drawn", async ({ bench, page }) => {
  await bench.put({ fault: "stall", onNth: 40 });
  const stream = await bench.open();
  stream.send(...Array.from({ length: 100 }, (_, n) => token(`n${n}.`)));
  await bench.show();
  const next = page.locator(".row.next");
  await expect(next).toBeVisible();
  await page.setViewportSize({ width: 960, height: 800 });
  const silences = async () => (await page.locator(".silence").getAttribute("d"))!.split("z").length - 1;
  for (const [steps, n] of [39, 40, 41].entries()) {
    await expect(next).toContainText(`n${n}.`);
    await expect(next).toBeInViewport({ ratio: 1 });
    await expect.poll(silences).toBe(steps + 1);
    await page.getByRole("listbox").evaluate((list) => list.scrollTo(0, 0));
    await Promise.all([page.waitForResponse(/\/step\?/), bench.button("Step").click()]);
  }
  await expect(next).toContainText("n42.");
  await expect.poll(silences).toBe(4);
  await bench.button("Close").click();
  await expect(bench.state).toContainText("by a fault");
  expect(await silences()).toBeGreaterThanOrEqual(4);
});

test("a step that finds no event says so, and lets the next one through", async ({ bench, page }) => {
  const stream = await bench.open();
  await bench.show();
  await bench.button("Stall").click();
  await Promise.all([page.waitForResponse(/\/step\?/), bench.button("Step").click()]);
  await expect(page.getByText("Waiting for the upstream.")).toBeVisible();
  await expect(page.locator("#outcome")).toBeEmpty();
  stream.send(token(0), token(1));
  await expect(bench.rows.locator(".fate")).toHaveText(["next"]);
  expect(stream.received).toBe(token(0));
  await expect(page.getByText("Waiting for the upstream.")).toBeHidden();
});

test("the buttons leave other streams alone, though their URL is the same", async ({ bench }) => {
  await bench.put({ fault: "stall", onNth: 1 });
  const [other, shown] = [await bench.open(), await bench.open()];
  for (const stream of [other, shown]) stream.send(token(0));
  const summaries = async () => (await (await bench.call("GET", "requests")).json()).requests;
  await expect.poll(summaries).toMatchObject([{ stalled: true }, { stalled: true }]);
  await bench.show();
  await expect(bench.state).toHaveText("stalled");
  await bench.button("Release").click();
  await bench.button("Close").click();
  await expect.poll(() => shown).toMatchObject({ received: token(0), ending: "clean" });
  expect(await summaries()).toMatchObject([{ open: true, stalled: true }, { open: false }]);
});

test("Release ends a hang", async ({ bench, page }) => {
  await bench.put({ fault: "hang" });
  const opening = bench.open();
  await bench.show();
  await expect(page.locator("#lanes .label")).toHaveText("hang");
  await bench.button("Release").click();
  (await opening).send(token("at last"));
  await expect(bench.rows).toHaveText([/hang-1/, /at last/]);
});

test("Send error sends the chosen one, and ends the stream", async ({ bench, page }) => {
  const stream = await bench.open();
  stream.send(token(0));
  await bench.show();
  await expect(bench.rows).toHaveCount(1);
  await page.getByLabel("Kind of error").selectOption("rate-limit");
  await bench.button("Send error").click();
  await expect.poll(() => stream.ending).toBe("clean");
  expect(stream.received).toMatch(/event: error\ndata: .*rate.limit/i);
  await expect(bench.rows.locator(".rule")).toHaveText(["", "trigger-error", "from trigger-error"]);
  await expect(bench.button("Send error")).toBeDisabled();
});

for (const [ending, mark] of Object.entries({ clean: "clean end", abort: "aborted", reset: "reset" })) {
  test(`Close ends the stream: ${ending}`, async ({ bench, page }) => {
    const stream = await bench.open();
    await bench.show();
    await expect(bench.state).toHaveText("open");
    await page.getByLabel("Kind of ending").selectOption(ending);
    await bench.button("Close").click();
    await expect.poll(() => stream.ending).toBe(ending === "clean" ? "clean" : "broken");
    await expect(page.locator(".ending")).toHaveText(mark);
  });
}

test("a ready profile can be picked and applied", async ({ bench, page }) => {
  await bench.show();
  await bench.button("Edit profile").click();
  await page.getByLabel("Start from").selectOption("split-utf8");
  await expect(editor(page)).toHaveValue(/fault: split/);
  await bench.button("Apply").click();
  await expect(editor(page)).toBeHidden();
  await bench.play(token("é"));
  await expect(bench.rows).toHaveText([/split/]);
});

test("the editor opens on the rules in force, which apply again unchanged", async ({ bench, page }) => {
  await bench.put(
    { name: "no: 1", fault: "drop", eventType: ["on", "a*"], json: { "a.b": "true" }, probability: 0.15 },
    { fault: "inject", urlPattern: "/chat$", send: [{ data: { text: "é\n" } }] },
    { fault: "headers", requestHeaders: { "Last-Event-ID": null } },
  );
  const profile = async () => (await bench.call("GET", "profile")).json();
  const before = await profile();
  await bench.show();
  await bench.button("Edit profile").click();
  await expect(editor(page)).toHaveValue(/fault: headers/);
  await bench.put();
  await bench.button("Apply").click();
  await expect.poll(profile).toEqual(before);
});

test("the editor alters no number", async ({ bench, page }) => {
  const data = '{"id": 12345678901234567890, "less": -9007199254740993, "one": 1.0, "tiny": 1e-07, "huge": 1e+22}';
  await bench.putText(`{"seed": 9007199254740993, "rules": [{"fault": "inject", "send": [{"data": ${data}}]}]}`);
  const profile = async () => (await bench.call("GET", "profile")).text();
  const before = await profile();
  await bench.show();
  await expect(page.locator("#about")).toHaveText("seed 9007199254740993");
  await bench.button("Edit profile").click();
  await expect(editor(page)).toHaveValue(/12345678901234567890/);
  await bench.put();
  await bench.button("Apply").click();
  await expect.poll(profile).toBe(before);
});

test("each draft outlasts another start, and closing the editor", async ({ bench, page }) => {
  const start = page.getByLabel("Start from");
  await bench.show();
  await bench.button("Edit profile").click();
  await editor(page).fill("# mine");
  await start.selectOption("split-utf8");
  await expect(editor(page)).toHaveValue(/fault: split/);
  await editor(page).fill("# also mine");
  await page.keyboard.press("Escape");
  await bench.button("Edit profile").click();
  await expect(editor(page)).toHaveValue(/seed: 1/);
  await start.selectOption("draft 1, from the rules in force");
  await expect(editor(page)).toHaveValue("# mine");
  await start.selectOption("draft 2, from split-utf8");
  await expect(editor(page)).toHaveValue("# also mine");
});

test("the editor opens a file in each usual spelling, and refuses what is not text", async ({ bench, page }) => {
  const text = "rules:\n  - {name: café, fault: drop}\n";
  const open = (buffer: Buffer) =>
    page.locator("#profile-file").setInputFiles({ name: "mine.yaml", mimeType: "text/yaml", buffer });
  await bench.show();
  await bench.button("Edit profile").click();
  await Promise.all([page.waitForEvent("filechooser"), bench.button("Open file").click()]);
  for (const buffer of [
    Buffer.from(text),
    Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`),
    Buffer.from(`\uFEFF${text}`, "utf16le"),
  ]) {
    await editor(page).fill("");
    await open(buffer);
    await expect(editor(page)).toHaveValue(text);
  }
  await open(Buffer.from(text, "latin1"));
  await expect(page.locator("#editor-problems")).toContainText("mine.yaml is not UTF-8 text");
  await bench.button("Apply").click();
  await expect(page.locator("#rules tr")).toHaveText([/café/]);
});

test("errors clear when the proxy is back, and a draft stays", async ({ bench, page }) => {
  await bench.open();
  await bench.show();
  await expect(bench.button("Stall")).toBeEnabled();
  await page.route("**/__chaos/**", (route) => route.abort());
  await expect(bench.button("Stall")).toBeDisabled();
  await bench.button("Download report").click();
  await bench.button("Edit profile").click();
  await editor(page).fill("# mine");
  const errors = page.getByText("the proxy does not answer");
  await expect(errors).toHaveCount(3);
  await page.unrouteAll();
  await expect(errors).toHaveCount(0);
  await expect(editor(page)).toHaveValue("# mine");
  await page.getByLabel("Start from").selectOption("the rules in force");
  await bench.button("Cancel").click();
  await expect(bench.button("Stall")).toBeEnabled();
});

test("a bad profile changes nothing, and each error is shown at its line", async ({ bench, page }) => {
  await bench.put({ fault: "duplicate" });
  await bench.show();
  await bench.button("Edit profile").click();
  const text = "# mine\nrules:\n  - fault: drop\n    probabilty: 1\n  - fault: <b>\n";
  await editor(page).fill(text);
  await editor(page).press("Control+Enter");
  await expect(page.locator("#editor-problems button")).toHaveText([/^Line 4.*probability/, /^Line 5.*<b>/]);
  await expect(page.locator("#editor-lines .wrong")).toHaveText(["! 4", "! 5"]);
  await page.getByRole("button", { name: "Line 5" }).click();
  expect(await editor(page).evaluate((area: HTMLTextAreaElement) => area.value.slice(area.selectionStart))).toBe(
    "  - fault: <b>\n",
  );
  await expect(page.locator("#rules tr")).toHaveText([/duplicate-1/]);

  await editor(page).fill("# mine\nrules: [{fault: drop}]");
  await bench.button("Apply").click();
  await expect(page.locator("#rules tr")).toHaveText([/drop-1/]);
  await bench.button("Edit profile").click();
  await expect(editor(page)).toHaveValue(/^# mine/);
});

test("the frozen profile and the report can be downloaded", async ({ bench, page }) => {
  await bench.put({ fault: "drop", probability: 0.5 });
  for (let n = 0; n < 2; n++) await bench.play([0, 1, 2, 3, 4, 5].map(token).join(""));
  await bench.show();
  await expect(bench.rows).toHaveCount(6);
  const download = async (name: string) => {
    const masked = page.waitForRequest(/\/report|\/frozen.*redact=true/);
    const [file] = await Promise.all([page.waitForEvent("download"), masked, bench.button(name).click()]);
    return readFile(await file.path(), "utf8");
  };
  const shown = await download("Download frozen profile");
  expect(shown).toContain("onNth");
  expect(shown).toBe(await (await bench.call("GET", "frozen?request=2&redact=true")).text());
  const frozen = await download("For all streams");
  expect(frozen).not.toBe(shown);
  expect(frozen).toContain("onNth");
  expect(frozen).toBe(await (await bench.call("GET", "frozen?redact=true")).text());
  expect(await download("Download report")).toContain('class="request-data"');
});

async function freePort() {
  const server = net.createServer();
  await new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(null)));
  const { port } = server.address() as net.AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return String(port);
}

test("it asks for the token, works on the control port, and says when the proxy is gone", async ({ page }) => {
  const port = await freePort();
  const proxy = await startProxy("demo", "--token", "sésame", "--control-port", port);
  try {
    await page.goto(`http://127.0.0.1:${port}/__chaos/`);
    const field = page.getByLabel("Token", { exact: true });
    await field.fill("wrong");
    await field.press("Enter");
    await expect(page.getByText("The proxy refused that token.")).toBeVisible();
    await field.fill("sésame");
    await field.press("Enter");
    await expect(page.locator("#traffic-address")).toHaveText(proxy.url);
    await expect(page.getByRole("link", { name: "demo chat" })).toHaveAttribute("href", `${proxy.url}/chat`);
    await (await fetch(`${proxy.url}/chat/stream?prompt=hi`)).text();
    await page.reload();
    await page.getByRole("listbox").getByRole("option").first().click();
    await expect(page.locator("[data-side=delivered]")).toContainText("LF");
    expect(page.url()).not.toContain("same");
  } finally {
    await proxy.stop();
  }
  await expect(page.getByText("the proxy does not answer")).toBeVisible();
});

test("Apply loses nothing of a test's profile, even after fixtures were typed here", async ({ bench, page }) => {
  const apply = async (edit: (text: string) => string) => {
    await bench.button("Edit profile").click();
    await expect(editor(page)).toBeVisible();
    await editor(page).fill(edit(await editor(page).inputValue()));
    await bench.button("Apply").click();
    await expect(editor(page)).toBeHidden();
  };
  const frozen = async () => (await bench.call("GET", "frozen")).text();
  await bench.show();
  await apply(() => "fixtures: [{events: [{data: typed}]}]");
  const settings = { sameEveryAttempt: true, settleMs: 70 };
  await bench.call("PUT", "profile", { ...settings, claim: "mine", fixtures: [{ events: [{ data: "kept" }] }] });

  await apply((text) => text.replace("# - ", "- "));
  expect(await (await bench.call("GET", "profile")).json()).toMatchObject({ ...settings, rules: [{ fault: "drop" }] });
  expect(await (await fetch(`${bench.url}/mine`)).text()).toBe("data: kept\n\n");

  await apply(() => "fixtures: []");
  expect(await frozen()).not.toMatch(/kept|settleMs: 70/);
});
