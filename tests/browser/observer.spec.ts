import { expect, type Page, test } from "@playwright/test";
import path from "node:path";
import { ROOT } from "./harness/package.js";

const FOLDER = path.join(ROOT, "sse_chaos/server/proxy/observer");

async function lookAt(page: Page, body: string): Promise<string> {
  await page.route("**/", (route) => route.fulfill({ contentType: "text/html", body }));
  await page.route("**/*.js", (route) => route.fulfill({ path: path.join(FOLDER, path.basename(route.request().url())) }));
  await page.goto("http://localhost/");
  return page.evaluate('import("/look.js").then(({ Look }) => JSON.stringify(new Look()))');
}

test("a look leaves out a notice that waits out of sight", async ({ page }) => {
  const body = `<div style="max-height: 0; overflow: hidden">Folded</div>
    <div style="position: fixed; bottom: 0; transform: translateY(100%)"><b>Below</b></div>
    <div style="position: fixed; left: -999px" role="status">Spoken</div>
    <div style="height: 0; overflow: hidden"><p style="position: fixed; top: 0">Escaped</p></div>
    <div style="position: fixed; top: 100%"><p style="position: absolute; bottom: 20px">Raised</p></div>
    <p style="margin-top: 200vh">Further down</p>`;
  const { lines, marks }: { lines: [string, number][]; marks: string[] } = JSON.parse(await lookAt(page, body));
  expect(lines.map(([text]) => text)).toEqual(["Escaped", "Raised", "Further down"]);
  expect(marks).toEqual(['label "Spoken"']);
});

test("a look at a page holds no password, and names each field that it draws", async ({ page }) => {
  const body = '<input type="password" value="hunter2" disabled><input name="api_key" value="abc"><input type="submit" value="Go">';
  const look = await lookAt(page, body);
  expect(look).not.toContain("hunter2");
  expect(JSON.parse(look).marks).toContain('button "Go"');
  expect(JSON.parse(look).picture.pieces.join("")).toContain("api_key=abc");
});

test("a field's name does not hide what its placeholder says", async ({ page }) => {
  const look = await lookAt(page, '<input aria-label="Prompt" placeholder="Ask again"><input placeholder="Search">');
  expect(JSON.parse(look).marks).toEqual(['field "Prompt"', 'label "Ask again"', 'field "Search"']);
});
