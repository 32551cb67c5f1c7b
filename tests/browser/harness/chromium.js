import fs from "node:fs";
import path from "node:path";

function onPath(...names) {
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  return names
    .flatMap((name) => folders.map((folder) => path.join(folder, name)))
    .find(fs.existsSync);
}

export const CHROMIUM =
  process.env.CHROMIUM || onPath("chromium", "chromium-browser", "google-chrome");
/** The build that Playwright runs unless it is told otherwise. It takes less CPU. */
export const HEADLESS_SHELL = process.env.CHROMIUM || onPath("chromium-headless-shell") || CHROMIUM;
export const CHROMEDRIVER = process.env.CHROMEDRIVER || onPath("chromedriver");
export const FIREFOX = process.env.FIREFOX || onPath("firefox-esr", "firefox");
export const WEBKIT_DRIVER = process.env.WEBKIT_DRIVER || onPath("WebKitWebDriver");
export const XVFB = process.env.XVFB || onPath("Xvfb");

export const CHROMIUM_ARGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-first-run",
  ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
];

/** The `skip` option of a node:test test that needs these programs. CI may not skip. */
export function skipWithout(programs) {
  const missing = Object.keys(programs).filter((name) => !programs[name]);
  if (missing.length === 0) return false;
  const reason = `${missing.join(" and ")}: not on PATH, and no variable of that name`;
  if (process.env.CI) throw new Error(reason);
  return reason;
}
