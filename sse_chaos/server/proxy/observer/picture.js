// Draws the viewport from the browser's layout: boxes, icons and text, as pieces of an SVG.
// A page cannot take its own screenshot, and text that stays text can have its secrets masked.

/** @typedef {{ left: number, top: number, right: number, bottom: number }} Area */
/** @typedef {{ piece: number, style: string, rows: number[][] }} Writing rows: x, y, width, start, end */

/** @type {Map<string, number[]>} */
const knownColours = new Map();
/** @type {OffscreenCanvasRenderingContext2D | null} */
let colourCanvas = null;

/** @param {string} colour in any of CSS's notations */
export function toRgba(colour) {
  let rgba = knownColours.get(colour);
  if (rgba) return rgba;
  if (colour.startsWith("rgb")) {
    const [red, green, blue, alpha = 1] = Array.from(colour.match(/[\d.]+/g) ?? [], Number);
    rgba = [red, green, blue, alpha];
  } else {
    colourCanvas ??= new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    if (!colourCanvas) return [0, 0, 0, 0];
    colourCanvas.clearRect(0, 0, 1, 1);
    colourCanvas.fillStyle = colour;
    colourCanvas.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = colourCanvas.getImageData(0, 0, 1, 1).data;
    rgba = [red, green, blue, alpha / 255];
  }
  knownColours.set(colour, rgba);
  return rgba;
}

/** @param {string} colour */
const paint = (colour) => (/^(none|url)/.test(colour) ? "none" : `rgba(${toRgba(colour)})`);
/** @param {number} length */
const rounded = (length) => Math.round(length * 10) / 10;
/** @param {DOMRect} box */
const placed = (box) => `x="${rounded(box.x)}" y="${rounded(box.y)}" width="${rounded(box.width)}" height="${rounded(box.height)}"`;

export class Picture {
  /** @type {{ z: number, opacity: number, clip: Area, shape: string | Writing }[]} */
  #shapes = [];
  /** @type {string[]} all of the page's text, drawn or not, since a secret may span several nodes */
  #pieces = [];
  #viewport = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  #layer = { z: 0, opacity: 1, clip: this.#viewport };

  toJSON() {
    const shapes = this.#shapes
      .sort((a, b) => a.z - b.z)
      .map(({ opacity, clip, shape }) => {
        const area = [clip.left, clip.top, clip.right - clip.left, clip.bottom - clip.top];
        return [area.map(Math.round), rounded(opacity), shape];
      });
    const grounds = [document.documentElement, document.body].filter(Boolean).map((each) => getComputedStyle(each).backgroundColor);
    const ground = paint(grounds.find((colour) => toRgba(colour)[3] > 0) ?? "white");
    return { width: innerWidth, height: innerHeight, ground, pieces: this.#pieces, shapes };
  }

  /**
   * Draws an element's own box. What is drawn until the returned call lies inside it.
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   */
  enter(element, style) {
    const outer = this.#layer;
    const box = element.getBoundingClientRect();
    const z = Math.max(outer.z, style.position === "static" ? 0 : Number(style.zIndex) || 0);
    const clip = style.position === "fixed" ? this.#viewport : outer.clip;
    this.#layer = { z, opacity: outer.opacity * Number(style.opacity), clip };
    if (style.visibility === "visible" && this.#shows(box)) this.#box(element, style, box);
    if (style.overflow !== "visible" && !element.matches("html, body") && style.display !== "contents") {
      const [left, top] = [Math.max(clip.left, box.left), Math.max(clip.top, box.top)];
      const [right, bottom] = [Math.min(clip.right, box.right), Math.min(clip.bottom, box.bottom)];
      this.#layer = { ...this.#layer, clip: { left, top, right, bottom } };
    }
    return () => void (this.#layer = outer);
  }

  endLine() {
    if (this.#pieces.at(-1) !== "\n") this.#pieces.push("\n");
  }

  /**
   * @param {Text} node
   * @param {CSSStyleDeclaration} style
   */
  text(node, style) {
    this.#pieces.push(node.data);
    if (!node.data.trim()) return;
    const range = new Range();
    range.selectNodeContents(node);
    if (!this.#shows(range.getBoundingClientRect())) return;
    /** @type {number[][]} */
    const rows = [];
    const pieces = range.getClientRects().length > 1 ? /[\u3000-\u9fff]|[^\s\u3000-\u9fff-]{1,24}-?|-/gu : /\S.*\S|\S/gs;
    for (const piece of node.data.matchAll(pieces)) {
      const end = piece.index + piece[0].length;
      range.setStart(node, piece.index);
      range.setEnd(node, end);
      const box = range.getClientRects()[0];
      if (!box || !this.#shows(box)) continue;
      const [row, y] = [rows.at(-1), rounded(box.top + box.height / 2)];
      if (row && Math.abs(row[1] - y) < box.height / 2) row.splice(2, 3, rounded(box.right - row[0]), row[3], end);
      else rows.push([rounded(box.left), y, rounded(box.width), piece.index, end]);
    }
    this.#write(style, style.color, rows);
  }

  /**
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   * @param {string} typed
   */
  field(element, style, typed) {
    const box = element.getBoundingClientRect();
    const text = typed.trim() || element.getAttribute("placeholder");
    if (!text || !this.#shows(box)) return;
    const firstRow = parseFloat(style.paddingTop) + parseFloat(style.fontSize) * 0.75;
    const y = box.top + (element.localName === "input" ? box.height / 2 : firstRow);
    const x = box.left + parseFloat(style.paddingLeft) + 1;
    // Its name can show that it holds a secret.
    this.#pieces.push(typed.trim() ? `\n${element.getAttribute("name") || element.id}=` : "\n", text);
    this.#write(style, typed.trim() ? style.color : "gray", [[rounded(x), rounded(y), 0, 0, text.length]]);
    this.endLine();
  }

  /**
   * Draws the latest piece of text.
   * @param {CSSStyleDeclaration} style
   * @param {string} colour
   * @param {number[][]} rows
   */
  #write(style, colour, rows) {
    const piece = this.#pieces.length - 1;
    // Python counts a character as one, where JavaScript may count two.
    const index = (/** @type {number} */ at) => [...this.#pieces[piece].slice(0, at)].length;
    const font = `${style.fontStyle} ${style.fontWeight} ${style.fontSize} ${style.fontFamily}, sans-serif`;
    rows = rows.map(([x, y, width, start, end]) => [x, y, width, index(start), index(end)]);
    this.#add({ piece, style: `font:${font};fill:${paint(colour)}`, rows });
  }

  /**
   * @param {Element} element
   * @param {CSSStyleDeclaration} style
   * @param {DOMRect} box
   */
  #box(element, style, box) {
    const fill = element.matches("img, canvas, video, iframe") ? "rgba(128, 128, 128, 0.25)" : style.backgroundColor;
    const [top, left, bottom] = [style.borderTopWidth, style.borderLeftWidth, style.borderBottomWidth].map(parseFloat);
    const isFramed = top > 0 && left > 0;
    if (toRgba(fill)[3] > 0 || isFramed) {
      const radius = parseFloat(style.borderTopLeftRadius) * (style.borderTopLeftRadius.endsWith("%") ? box.width / 100 : 1);
      const frame = isFramed ? ` stroke="${paint(style.borderTopColor)}" stroke-width="${top}"` : "";
      this.#add(`<rect ${placed(box)} rx="${rounded(Math.min(radius, box.width / 2, box.height / 2))}" fill="${paint(fill)}"${frame}/>`);
    }
    if (!isFramed && top > 0) this.#add(`<rect ${placed(new DOMRect(box.x, box.y, box.width, top))} fill="${paint(style.borderTopColor)}"/>`);
    if (!isFramed && bottom > 0) this.#add(`<rect ${placed(new DOMRect(box.x, box.bottom - bottom, box.width, bottom))} fill="${paint(style.borderBottomColor)}"/>`);
    if (element instanceof SVGSVGElement && !element.textContent?.trim()) {
      const icon = /** @type {SVGSVGElement} */ (element.cloneNode(true));
      for (const name of /** @type {const} */ (["x", "y", "width", "height"])) icon.setAttribute(name, String(rounded(box[name])));
      for (const name of /** @type {const} */ (["color", "fill", "stroke"])) icon.setAttribute(name, paint(style[name]));
      icon.removeAttribute("style");
      this.#add(new XMLSerializer().serializeToString(icon));
    }
  }

  /** @param {DOMRect} box */
  #shows(box) {
    const { left, top, right, bottom } = this.#layer.clip;
    const width = Math.min(right, box.right) - Math.max(left, box.left);
    return width > 1 && Math.min(bottom, box.bottom) - Math.max(top, box.top) > 0;
  }

  /** @param {string | Writing} shape */
  #add(shape) {
    this.#shapes.push({ ...this.#layer, shape });
  }
}
