// Choices are kept in the page's address, so that they survive a reload and can be shared.

import { field } from "./dom.js";

/** @param {string} name */
export const parameter = (name) => new URLSearchParams(location.search).get(name);

/**
 * @param {string} name
 * @param {string | null} value
 */
export function setParameter(name, value) {
  const url = new URL(location.href);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  if (url.protocol.startsWith("http") && url.href !== location.href) history.replaceState(null, "", url);
}

/** Light or dark as the system has it, unless the reader picks one. */
export function offerThemes() {
  const [select, { style }] = [field("theme"), document.documentElement];
  style.colorScheme = select.value = ["light", "dark"].find((theme) => theme === parameter("theme")) ?? "";
  select.onchange = () => setParameter("theme", (style.colorScheme = select.value));
}
