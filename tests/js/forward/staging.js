// An https site that knows nothing of the proxy: a login cookie, an API on a second origin, and a
// service worker. Its certificate is from a CA of its own.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { SCRIPTS } from "../../browser/harness/site.js";

export const APP = "https://app.staging.test";
export const API = "https://api.staging.test";

const PAGE = `<!doctype html><title>staging</title><script>
  window.open20 = () => Promise.all(Array.from({ length: 20 }, (_, n) =>
    fetch("${API}/letters?held=" + n, { credentials: "include" })));
</script>`;
const SERVICE_WORKER = `
  onactivate = (event) => event.waitUntil(clients.claim());
  onfetch = (event) => event.respondWith(fetch(event.request.url, { credentials: "include" }));
`;

function makeCertificates(folder) {
  const make = (name, ...flags) =>
    execFileSync(
      "openssl",
      [
        ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
        ...["-days", "1", "-subj", `/CN=${name}`, "-keyout", `${name}.key`, "-out", `${name}.pem`],
        ...flags,
      ],
      { cwd: folder, stdio: "pipe" },
    );
  make("ca", "-addext", "keyUsage=keyCertSign");
  make(
    "site",
    ...["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"],
    ...["-addext", "subjectAltName=DNS:*.staging.test,IP:127.0.0.1"],
  );
  const read = (name) => fs.readFileSync(path.join(folder, name));
  return { key: read("site.key"), cert: read("site.pem") };
}

/**
 * `/letters` streams a, b and c to a user who is logged in; with `held`, c waits until forty are open.
 * `/basic` asks for a password, and echoes it.
 */
export async function startStaging(folder) {
  const held = [];
  const server = https.createServer(makeCertificates(folder), (request, response) => {
    const { pathname, searchParams } = new URL(request.url, APP);
    const reply = (type) => response.writeHead(200, { "content-type": type });
    response.setHeader("access-control-allow-origin", APP);
    response.setHeader("access-control-allow-credentials", "true");
    if (pathname === "/basic") {
      if (!request.headers.authorization) response.writeHead(401, { "www-authenticate": "Basic" });
      response.end(request.headers.authorization);
    } else if (!request.headers.cookie?.includes("login=ada")) {
      response.writeHead(403).end("Log in first.");
    } else if (pathname === "/letters") {
      reply("text/event-stream").write("data: a\n\ndata: b\n\n");
      const finish = () => response.end("data: c\n\n");
      if (searchParams.has("held")) held.push(finish);
      else finish();
      if (held.length === 40) for (const each of held.splice(0)) each();
    } else if (pathname === "/service-worker.js") {
      reply("text/javascript").end(SERVICE_WORKER);
    } else if (pathname in SCRIPTS) {
      reply("text/javascript").end(SCRIPTS[pathname]);
    } else {
      reply("text/html").end(PAGE);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    caFile: path.join(folder, "ca.pem"),
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
