// One look at the page: all that a user could see, or a screen reader say.

import { Picture, toRgba } from "./picture.js";

const CONTROLS =
  "button, a[href], input, textarea, select, summary, [contenteditable]:not([contenteditable=false]), " +
  "[role=button], [role=link], [role=textbox], [role=menuitem]";
const BUTTONS = "button, [role=button], input:is([type=submit], [type=button])";
const LIVE = "[aria-live], [role=alert], [role=status]"; // a screen reader says these wherever they are
const FIELDS = "textarea, input:is(:not([type]), [type=text], [type=search])";

/**
 * What the user has typed into the element, if it is a field that holds no password.
 * @param {EventTarget | undefined} element
 */
export function typedIn(element) {
  if (!(element instanceof HTMLElement)) return null;
  if (element.matches(FIELDS)) return /** @type {HTMLInputElement} */ (element).value;
  return element.isContentEditable ? element.innerText : null;
}

/** @param {string} text */
function hashOf(text, hash = 0) {
  for (let n = 0; n < text.length; n++) hash = (Math.imul(hash, 31) + text.charCodeAt(n)) | 0;
  return hash;
}

/**
 * Letters alone, since the judge takes whatever has a digit for an id.
 * @param {Element} icon
 */
function shapeOf(icon) {
  const paths = Array.from(icon.querySelectorAll("*"), (part) => part.getAttribute("d") ?? part.getAttribute("href") ?? part.localName);
  return (hashOf(paths.join()) >>> 0).toString(26).replace(/\d/g, (digit) => "qrstuvwxyz"[Number(digit)]);
}

/** @param {Element} element */
function labelsOf(element) {
  return ["aria-label", "alt", "title", "placeholder"].flatMap((name) => element.getAttribute(name) || []);
}

/** @param {string} colour */
function warningIn(colour) {
  const [red, green, blue, alpha] = toRgba(colour);
  if (alpha < 0.05 || red < 120 || red - blue < 14 || green > red) return null;
  const hue = (60 * (green - blue)) / (red - Math.min(green, blue));
  return Math.abs(hue) <= 18 ? "red" : hue >= 33 && red - blue > 40 ? "amber" : null;
}

/**
 * A banner or toast may wait in the page with its text, folded to nothing or beyond the window's edge.
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function isTuckedAway(element, style) {
  const isFixed = style.position === "fixed";
  const clips = style.overflow !== "visible" && !/^(inline|contents)$/.test(style.display) && !element.matches("html, body");
  if (!isFixed && !clips) return false;
  const isOutside = (/** @type {Element} */ each) => {
    const { left, top, right, bottom } = each.getBoundingClientRect();
    return right <= 0 || bottom <= 0 || left >= innerWidth - 0.5 || top >= innerHeight - 0.5;
  };
  const escapes = (/** @type {Element} */ each) => {
    const { position } = getComputedStyle(each);
    return position === "fixed" || (position === "absolute" && style.position === "static");
  };
  const inside = () => Array.from(element.querySelectorAll("*"));
  if (clips && element.getBoundingClientRect().height === 0) return !inside().some(escapes);
  return isFixed && !element.shadowRoot && isOutside(element) && inside().every(isOutside);
}

export class Look {
  /** @type {[string, number][]} each block's text, and a number that stands for its place */
  lines = [];
  /** @type {string[]} */
  marks = [];
  /** @type {string[]} */
  busy = [];
  /** @type {string[]} */
  fields = [];
  /** @type {Map<string, HTMLElement>} by their marks */
  buttons = new Map();
  /** @type {(Document | ShadowRoot)[]} */
  roots = [document];
  picture = new Picture();
  /** @type {Set<Element>} */
  #shown = new Set();
  #line = "";
  #slot = 0;

  constructor() {
    if (document.documentElement) this.#visit(document.documentElement, 0);
    for (const animation of this.roots.flatMap((root) => root.getAnimations())) {
      const effect = /** @type {KeyframeEffect | null} */ (animation.effect);
      const isEndless = animation.playState === "running" && effect?.getTiming().iterations === Infinity;
      const target = effect?.target?.closest("svg") ?? effect?.target;
      if (isEndless && target && this.#shown.has(target)) {
        this.busy.push(`animation ${"animationName" in animation ? animation.animationName : animation.id}`);
      }
    }
  }

  /**
   * @param {Element} element
   * @param {number} slot
   */
  #visit(element, slot) {
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none" || (display !== "contents" && element.checkVisibility?.() === false)) return;
    if (element.localName === "noscript") return;
    this.#shown.add(element); // a cursor that blinks is running in its dark moments too
    if (style.opacity === "0" && element.getAnimations().length === 0) return;
    if (isTuckedAway(element, style) && element.getAnimations().length === 0) {
      const said = element.closest(LIVE) || element.querySelector(LIVE) ? element.textContent?.trim() : "";
      if (said) this.marks.push(`label "${said.slice(0, 200)}"`);
      return;
    }

    const isBlock = !/^(inline|contents|ruby)/.test(display) || element.matches("br, button");
    const isVisible = style.visibility === "visible";
    if (isBlock) this.#endLine();
    const leave = this.picture.enter(element, style);
    if (isVisible) this.#mark(element, style);
    const typed = typedIn(element);
    if (typed !== null) {
      this.fields.push(typed);
      this.picture.field(element, style, typed);
    } else if (!(element instanceof SVGElement) && element.localName !== "select") {
      if (isVisible) this.#generated(element, "::before");
      let index = 0;
      for (const child of this.#childrenOf(element)) {
        if (child instanceof Element) {
          this.#visit(child, hashOf(`${child.localName}${index++}`, slot));
        } else if (child instanceof Text && isVisible) {
          this.#line += child.data;
          this.#slot = slot;
          this.picture.text(child, style);
        }
      }
      if (isVisible) this.#generated(element, "::after");
    }
    leave();
    if (isBlock) this.#endLine();
  }

  /** @param {Element} element */
  #childrenOf(element) {
    if (element.shadowRoot) this.roots.push(element.shadowRoot);
    const given = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    return given.length > 0 ? given : (element.shadowRoot ?? element).childNodes;
  }

  #endLine() {
    const text = this.#line.replace(/\s+/g, " ").trim();
    if (text) this.lines.push([text, this.#slot]);
    this.#line = "";
    this.picture.endLine();
  }

  /**
   * @param {Element} element
   * @param {string} pseudo
   */
  #generated(element, pseudo) {
    const text = /^"(.+)"/.exec(getComputedStyle(element, pseudo).content)?.[1].trim();
    if (text) this.marks.push(/\p{Co}/u.test(text) ? `icon ${escape(text).replace(/\W|\d/g, "x")}` : `sign "${text}"`);
  }

  /**
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   */
  #mark(element, style) {
    const [label, ...hints] = labelsOf(element);
    if (element.matches(CONTROLS)) {
      const isButton = element.matches(BUTTONS);
      const isField = !isButton && !element.matches("a, summary, [role=link], [role=menuitem]");
      // A field's `value` is no name: React keeps what is typed there, a password too.
      const text = isField ? "" : element.textContent?.trim() || element.getAttribute("value");
      const name = (label || text || element.id).replace(/\s+/g, " ").slice(0, 80);
      const mark = `${isButton ? "button" : isField ? "field" : "link"} "${name}"`;
      this.marks.push(mark);
      if (element.matches(":disabled, [aria-disabled=true], [readonly]")) this.busy.push(`disabled ${mark}`);
      else if (isButton && element instanceof HTMLElement) this.buttons.set(mark, element);
    } else if (label) {
      this.marks.push(`label "${label.slice(0, 200)}"`);
    }
    this.marks.push(...hints.map((hint) => `label "${hint.slice(0, 200)}"`));
    if (element instanceof SVGSVGElement) this.marks.push(`icon ${shapeOf(element)} ${element.textContent?.trim().slice(0, 80)}`.trim());
    else if (element.matches("img, canvas, iframe")) this.marks.push(element.localName);
    if (element.matches("[role=alert], [role=alertdialog], [aria-invalid=true]") && element.textContent?.trim()) this.marks.push("alert");
    if (element.matches("[aria-busy=true], [role=progressbar], progress")) this.busy.push("progress");

    const hasText = Array.from(element.childNodes).some((child) => child instanceof Text && child.data.trim());
    const borders = /** @type {const} */ (["Left", "Bottom"]).filter((side) => style[`border${side}Width`] !== "0px");
    const colours = [style.backgroundColor, ...borders.map((side) => style[`border${side}Color`])];
    if (hasText || element instanceof SVGElement) colours.push(style.color);
    const warning = colours.map(warningIn).find(Boolean);
    if (warning) this.marks.push(warning);
  }
}
