// Bytes as text in which nothing is hidden: line endings, invisible characters and bytes that
// make no whole character each get a badge.

import { html, span } from "./dom.js";
import { counted } from "./words.js";

const SHOWN_END = 1500; // bytes at each end of a long run
const STRICT = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const BROKEN = { class: "byte broken", title: "This byte is no whole UTF-8 character" };
const INVISIBLE = /(?! )[\p{Cc}\p{Cf}\p{Z}]/u;
/** @type {Record<string, string>} */
const NAMES = { "\r": "CR", "\n": "LF", "\t": "TAB", "\0": "NUL", "\uFEFF": "BOM" };
/** @type {Record<number, { text: string, length: number }>} how the proxy keeps a WebSocket's messages */
const MARKS = {
  0xf7: { text: "END", length: 1 },
  0xf63a: { text: "BINARY", length: 2 },
  0xf63f: { text: "PING", length: 2 },
  0xf630: { text: "\\xF6", length: 2 },
  0xf631: { text: "\\xF7", length: 2 },
};

/** @type {(value: number, digits: number) => string} */
const hex = (value, digits) => value.toString(16).toUpperCase().padStart(digits, "0");

/**
 * The whole, valid character at `start`, if there is one.
 * @param {Uint8Array} bytes
 * @param {number} start
 */
function characterAt(bytes, start) {
  const first = bytes[start];
  if (first < 0x80) return { text: String.fromCharCode(first), length: 1 };
  const length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  try {
    return { text: STRICT.decode(bytes.subarray(start, start + length)), length };
  } catch {
    return null;
  }
}

/** @type {(bytes: Uint8Array, ofSocket: boolean) => (Node | string)[]} */
function spell(bytes, ofSocket) {
  /** @type {(Node | string)[]} */
  const parts = [""];
  for (let at = 0; at < bytes.length;) {
    const mark = ofSocket ? (MARKS[bytes[at]] ?? MARKS[(bytes[at] << 8) + bytes[at + 1]]) : undefined;
    const character = mark ?? characterAt(bytes, at);
    if (mark) {
      parts.push(span("byte", mark.text), "");
    } else if (character === null) {
      parts.push(html("span", BROKEN, `\\x${hex(bytes[at], 2)}`), "");
    } else if (INVISIBLE.test(character.text)) {
      const { text } = character;
      const endsLine = text === "\n" || (text === "\r" && bytes[at + 1] !== 0x0a);
      parts.push(span("byte", NAMES[text] ?? `U+${hex(text.codePointAt(0) ?? 0, 4)}`), endsLine ? "\n" : "");
    } else {
      parts[parts.length - 1] += character.text;
    }
    at += character?.length ?? 1;
  }
  return parts;
}

/**
 * Of a long run only the two ends are shown, since that is where the cuts are.
 * @param {Uint8Array} bytes
 * @param {boolean} ofSocket
 */
export function visibleBytes(bytes, ofSocket) {
  if (bytes.length <= 3 * SHOWN_END) return html("pre", {}, ...spell(bytes, ofSocket));
  // The part left out must not seem to break a character.
  const [from, to] = [SHOWN_END, bytes.length - SHOWN_END].map(
    (at) => at + ([0, 1, 2, 3].find((more) => (bytes[at + more] & 0xc0) !== 0x80) ?? 0),
  );
  const gap = span("byte", `… ${counted(to - from, "byte")} …`);
  return html("pre", {}, ...spell(bytes.subarray(0, from), ofSocket), gap, ...spell(bytes.subarray(to), ofSocket));
}
