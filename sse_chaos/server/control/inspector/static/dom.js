// Builds elements. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Record<string, string | number | boolean | null | (() => unknown)>} Attributes A function is a handler, such as `onclick`. */
/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== null) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const span = (className, ...children) => html("span", { class: className }, ...children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id of an input, a select or a button */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Rebuilds an element's content only when `state` has changed, so that polling spoils no selection.
 * @param {Element | string} target an element or its id
 * @param {unknown} state
 * @param {() => Child[]} build
 */
export function refill(target, state, build) {
  const element = typeof target === "string" ? byId(target) : target;
  const text = JSON.stringify(state);
  if (shown.get(element) === text) return;
  shown.set(element, text);
  element.replaceChildren();
  filled(element, {}, build());
}

/** @type {(target: Element | string, text: string) => void} */
export const setText = (target, text) => refill(target, text, () => [text]);

/**
 * Gives `parent` a child for each key, and keeps those that it has, with their focus.
 * @param {HTMLElement} parent
 * @param {string[]} keys
 * @param {(key: string) => HTMLElement} make
 */
export function keepChildren(parent, keys, make) {
  const children = /** @type {HTMLElement[]} */ ([...parent.children]);
  const byKey = new Map(children.map((child) => [child.dataset.key, child]));
  const wanted = keys.map((key) => byKey.get(key) ?? filled(make(key), { "data-key": key }, []));
  const staying = new Set(wanted);
  for (const child of children) if (!staying.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  return wanted;
}
