// Choices are kept in the page's address, so that they survive a reload and can be shared.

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
