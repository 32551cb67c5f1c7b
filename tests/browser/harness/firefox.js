// Debian's Firefox, which Puppeteer can drive and Playwright cannot.

import puppeteer from "puppeteer-core";
import { FIREFOX } from "./chromium.js";

const NO_CALLS_HOME = {
  "app.normandy.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "datareporting.usage.uploadEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "toolkit.telemetry.enabled": false,
  "toolkit.telemetry.unified": false,
  // Whatever else would call out finds no host. Loopback needs no DNS.
  "network.dns.disabled": true,
};

export const launchFirefox = () =>
  puppeteer.launch({
    browser: "firefox",
    executablePath: FIREFOX,
    acceptInsecureCerts: true,
    extraPrefsFirefox: NO_CALLS_HOME,
    env: { ...process.env, MOZ_CRASHREPORTER_DISABLE: "1" },
    timeout: 60_000,
  });
