// Remakes the pictures of the inspector: node scripts/inspector-picture.js [FOLDER]

import { chromium } from "@playwright/test";
import path from "node:path";
import { CHROMIUM, CHROMIUM_ARGS } from "../tests/browser/harness/chromium.js";
import { startProxy } from "../tests/browser/harness/proxy.js";
import { playShowcase } from "../tests/browser/inspector/showcase.js";

const folder = process.argv[2] ?? new URL("../docs/images", import.meta.url).pathname;
const proxy = await startProxy("demo");
await playShowcase(proxy.url, "default", 10);
const browser = await chromium.launch({ executablePath: CHROMIUM, args: CHROMIUM_ARGS });
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
  await page.goto(`${proxy.url}/__chaos/`);
  await page.locator(".label[data-fault=split]").click();
  await page.locator("[data-side=delivered]").waitFor();
  await page.screenshot({ path: path.join(folder, "inspector.png") });

  // The second picture is half a screen wide, in the dark theme, three steps into a stall.
  const rules = [
    { fault: "stall", onNth: 12 },
    { fault: "drop", onNth: 13 },
  ];
  await fetch(`${proxy.url}/__chaos/profile?scope=steps`, { method: "PUT", body: JSON.stringify({ seed: 1, rules }) });
  const stream = await fetch(`${proxy.url}/__chaos/s/steps/chat/stream?prompt=hi`);
  await page.setViewportSize({ width: 960, height: 800 });
  await page.goto(`${proxy.url}/__chaos/?scope=steps&theme=dark`);
  const next = (index) => page.locator(".row.next > :first-child", { hasText: String(index) }).waitFor();
  for (const index of [11, 12, 13]) {
    await next(index);
    await page.locator("#step").click();
  }
  await next(14);
  await page.locator(".row.dropped").click();
  await page.locator("[data-side=upstream]").waitFor();
  await page.screenshot({ path: path.join(folder, "inspector-dark.png") });
  await stream.body.cancel();
} finally {
  await browser.close();
  await proxy.stop();
}
