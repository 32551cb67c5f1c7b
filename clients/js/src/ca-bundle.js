"use strict";
// SSL_CERT_FILE and its like replace a program's roots, so the file that they name must hold the
// usual roots as well as the proxy's CA. Otherwise hosts behind --tunnel would not be trusted.

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const tls = require("node:tls");

const OWN_ROOTS = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/** @type {Map<string, string>} The path of the bundle for each CA. */
const bundles = new Map();
process.once("exit", () => {
  for (const file of bundles.values())
    fs.rmSync(path.dirname(file), { recursive: true, force: true });
});

/**
 * Returns the path of a file that lasts as long as this process.
 * @param {string} caPem
 */
function writeBundle(caPem) {
  let file = bundles.get(caPem);
  if (!file) {
    const own = [...new Set(OWN_ROOTS.map((name) => process.env[name] ?? ""))]
      .filter(fs.existsSync)
      .map((name) => fs.readFileSync(name, "utf8"));
    file = path.join(fs.mkdtempSync(path.join(os.tmpdir(), "sse-chaos-")), "ca-bundle.pem");
    fs.writeFileSync(file, [...tls.rootCertificates, ...own, caPem].join("\n"));
    bundles.set(caPem, file);
  }
  return file;
}

module.exports = { writeBundle };
