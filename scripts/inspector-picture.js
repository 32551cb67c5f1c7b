// Remakes the pictures of the inspector: node scripts/inspector-picture.js [FOLDER]

import { chromium } from "@playwright/test";
import path from "node:path";
import { CHROMIUM, CHROMIUM_ARGS } from "../tests/browser/harness/chromium.js";
import { startProxy } from "../tests/browser/harness/proxy.js";
import { playShowcase } from "../tests/browser/inspector/showcase.js";

const folder = process.argv[2] ?? new URL("../docs/images", import.meta.url).pathname;
const proxy = await startProxy("serve");
await playShowcase(proxy.url, "default", 10);
const browser = await chromium.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(`${proxy.url}/__chaos/`);
  await page.locator(".label[data-fault=split]").click();
  await page.locator("[data-side=delivered]").waitFor();
  for (const [colorScheme, name] of Object.entries({ light: "inspector.png", dark: "inspector-dark.png" })) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: path.join(folder, name) });
  }
} finally {
  await browser.close();
  await proxy.stop();
}
