import { expect, test } from "@playwright/test";
import path from "node:path";
import { ROOT } from "./harness/package.js";

const FOLDER = path.join(ROOT, "sse_chaos/server/proxy/observer");

test("a look at a page holds no password, and names each field that it draws", async ({ page }) => {
  const body = '<input type="password" value="hunter2" disabled><input name="api_key" value="abc"><input type="submit" value="Go">';
  await page.route("**/", (route) => route.fulfill({ contentType: "text/html", body }));
  await page.route("**/*.js", (route) => route.fulfill({ path: path.join(FOLDER, path.basename(route.request().url())) }));
  await page.goto("http://localhost/");
  const look: string = await page.evaluate('import("/look.js").then(({ Look }) => JSON.stringify(new Look()))');
  expect(look).not.toContain("hunter2");
  expect(JSON.parse(look).marks).toContain('button "Go"');
  expect(JSON.parse(look).picture.pieces.join("")).toContain("api_key=abc");
});
