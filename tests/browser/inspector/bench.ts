// The inspector's tests drive it against a proxy of their own and an upstream that sends on demand.

import { test as base, expect, type Page } from "@playwright/test";
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { writeFile } from "node:fs/promises";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { pathToFileURL } from "node:url";
import { startProxy } from "../harness/proxy.js";

export const token = (n: number | string) => `event: token\ndata: ${n}\n\n`;

export interface OpenStream {
  /** Has the upstream send. */
  send(...data: (string | Uint8Array)[]): void;
  end(): void;
  /** What the client has got so far. */
  received: string;
  ending: "clean" | "broken" | null;
}

/** One scope on the proxy, and the page that shows it. */
export class Bench {
  scope = randomUUID();

  constructor(
    readonly page: Page,
    readonly url: string,
    private visits: EventEmitter,
  ) {}

  async call(method: string, route: string, body?: object | string) {
    const url = new URL(`${this.url}/__chaos/${route}`);
    url.searchParams.set("scope", this.scope);
    const answer = await fetch(url, { method, body: typeof body === "string" ? body : JSON.stringify(body) });
    expect(answer.status, route).toBe(200);
    return answer;
  }

  async put(...rules: object[]) {
    await this.call("PUT", "profile", { seed: 1, rules });
  }

  async putText(profile: string) {
    await this.call("PUT", "profile", profile);
  }

  /** Opens the scope's report as a file, and fails on anything that it asks of the network. */
  async showReport() {
    const path = base.info().outputPath("report.html");
    await writeFile(path, await (await this.call("GET", "report")).text());
    await this.page.goto("about:blank");
    this.page.on("request", (request) => expect.soft(request.url()).toMatch(/^(file|data):/));
    await this.page.goto(pathToFileURL(path).href);
  }

  async show() {
    await this.page.goto(`${this.url}/__chaos/?scope=${this.scope}`);
  }

  /** Uses node:http, which sends a path as it is written. */
  async open(path = "/chat"): Promise<OpenStream> {
    const visit = randomUUID();
    const visited = once(this.visits, visit);
    const request = http.get(this.url, {
      path,
      agent: false,
      headers: { "X-Chaos-Scope": this.scope, "X-Visit": visit, "Accept-Encoding": "gzip" },
    });
    const [[upstream], [response]] = await Promise.all([visited, once(request, "response")]);
    const stream: OpenStream = {
      send: (...data) => data.forEach((piece) => upstream.write(piece)),
      end: () => upstream.end(),
      received: "",
      ending: null,
    };
    request.on("error", () => {});
    response.setEncoding("utf8").on("data", (text: string) => (stream.received += text));
    response.on("close", () => (stream.ending = response.complete ? "clean" : "broken"));
    return stream;
  }

  /** A whole stream, from its request to its end. */
  async play(data: string | Uint8Array, path?: string) {
    const stream = await this.open(path);
    stream.send(data);
    stream.end();
    await expect.poll(() => stream.ending).not.toBeNull();
  }

  button(name: string) {
    return this.page.getByRole("button", { name, exact: true });
  }

  get rows() {
    return this.page.getByRole("listbox", { name: "Events" }).getByRole("option");
  }

  get state() {
    return this.page.locator("#facts .state");
  }
}

type Servers = { url: string; visits: EventEmitter };

export const test = base.extend<{ bench: Bench }, { servers: Servers }>({
  servers: [
    async ({}, use) => {
      const visits = new EventEmitter();
      const upstream = http.createServer((request, response) => {
        if (request.url === "/broken") return void request.socket.destroy();
        response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
        visits.emit(String(request.headers["x-visit"]), response);
      });
      await once(upstream.listen(0, "127.0.0.1"), "listening");
      const proxy = await startProxy(
        "serve",
        "--upstream",
        `http://127.0.0.1:${(upstream.address() as AddressInfo).port}`,
      );
      await use({ url: proxy.url, visits });
      await proxy.stop();
      upstream.closeAllConnections();
      upstream.close();
    },
    { scope: "worker" },
  ],

  // Any script error, and anything that the page's policy had to block, fails the test.
  page: async ({ page }, use) => {
    const errors: string[] = [];
    page.on("pageerror", (error) => errors.push(String(error.stack)));
    page.on("console", (message) => {
      if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
        errors.push(message.text());
    });
    await use(page);
    expect(errors).toEqual([]);
  },

  bench: async ({ page, servers }, use) => {
    const bench = new Bench(page, servers.url, servers.visits);
    await bench.put();
    await use(bench);
    await fetch(`${bench.url}/__chaos/reset?scope=${bench.scope}`, { method: "POST" });
  },
});
