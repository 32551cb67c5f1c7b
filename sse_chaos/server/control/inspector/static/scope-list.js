// The choice of scope.

import { byId, field, html, keepChildren, setText } from "./dom.js";
import { counted } from "./words.js";

/**
 * @param {import("./types").ScopeSummary[]} scopes
 * @param {string} current it stays in the list when it is gone
 */
export function showScopes(scopes, current) {
  const labels = new Map(
    scopes.map(({ scope, requests, open }) => [
      scope,
      `${scope} (${counted(requests, "request")}${open ? `, ${open} open` : ""})`,
    ]),
  );
  if (!labels.has(current)) labels.set(current, `${current} (no such scope)`);
  const ids = [...labels.keys()].sort((a, b) => Number(b === "default") - Number(a === "default") || (a < b ? -1 : 1));
  keepChildren(byId("scope"), ids, (value) => html("option", { value })).forEach((option, place) => {
    setText(option, labels.get(ids[place]) ?? "");
  });
  if (field("scope").value !== current) field("scope").value = current;
}
