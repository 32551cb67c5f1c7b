// The texts that the editor can start from, and its "Start from" menu. An edit goes into a draft,
// so that no other choice can lose it.

import { field } from "./dom.js";

export const IN_FORCE = "the rules in force";

/** @type {Record<"drafts" | "files" | "given", Map<string, string>>} `given` is what the proxy has */
export const starts = { drafts: new Map(), files: new Map(), given: new Map() };
let chosen = IN_FORCE;

export const isDraft = () => starts.drafts.has(chosen);

/** Draws the menu with that name chosen, and returns its text. */
export function choose(name = chosen) {
  const all = new Map([...starts.drafts, ...starts.files, ...starts.given]);
  field("ready-profiles").replaceChildren(...[...all.keys()].map((each) => new Option(each, each)));
  field("ready-profiles").value = chosen = name;
  return all.get(name) ?? "";
}

/** @param {string} text as it stands after an edit */
export function keepDraft(text) {
  const name = isDraft() ? chosen : `draft ${starts.drafts.size + 1}, from ${chosen}`;
  starts.drafts.set(name, text);
  if (name !== chosen) choose(name);
}
