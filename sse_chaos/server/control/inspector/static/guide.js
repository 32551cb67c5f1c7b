// What the page offers while it has no stream: where to send traffic, the demo and the ready profiles.

import { byId, html, refill, setText, span } from "./dom.js";
import { openEditor } from "./editor.js";

/** @import { Health, ReadyProfile } from "./types" */

/**
 * @param {string} scope
 * @param {Health} health
 * @param {ReadyProfile[]} profiles
 */
export function showGuide(scope, { trafficPort, forward, demo }, profiles) {
  // The name by which the browser reached the proxy also holds from outside a container.
  const proxy = new URL("..", location.href);
  if (trafficPort !== null) proxy.port = String(trafficPort);
  const address = scope === "default" ? proxy.href.slice(0, -1) : `${proxy.href}__chaos/s/${scope}`;
  const user = scope === "default" ? "" : `, with the user name ${scope}`;
  setText("traffic-address", address);
  setText("forward-hint", forward ? `Or keep your app's URLs, and use ${proxy.origin} as its proxy${user}.` : "");
  for (const id of ["demo-link", "demo-chat"]) byId(id).setAttribute("href", `${address}/chat`);
  byId("demo-here").hidden = byId("demo-chat").hidden = !demo;
  byId("demo-elsewhere").hidden = demo;
  refill("guide-profiles", profiles, () =>
    profiles.map(({ name, description }) =>
      html("button", { onclick: () => openEditor(name) }, name, " ", span("quiet small", description)),
    ),
  );
  byId("guide").hidden = false;
}
