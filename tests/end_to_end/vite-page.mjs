// Opens a Vite app in Chromium, edits one of its modules, and prints what the page saw as JSON.

import { chromium } from "@playwright/test";
import fs from "node:fs";
import { CHROMIUM, CHROMIUM_ARGS } from "../browser/harness/chromium.js";

const [url, file] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  const seen = { loads: 0, sockets: [], messages: [] };
  const connected = new Promise((resolve) => {
    page.on("websocket", (socket) => {
      seen.sockets.push(socket.url());
      socket.on("framereceived", ({ payload }) => resolve(seen.messages.push(JSON.parse(payload).type)));
    });
  });
  page.on("load", () => seen.loads++);
  await page.goto(url);
  await page.getByText("before").waitFor();
  await connected;
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace("before", "after"));
  await page.getByText("after").waitFor();
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
