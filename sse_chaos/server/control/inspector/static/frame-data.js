// The data in one of AWS's binary frames, which its bytes hide among lengths, headers and base64.

import { html } from "./dom.js";

const [PRELUDE, CHECKSUM] = [12, 4];
const SHOWN = 3000; // characters

export const fromBase64 = (text = "") => Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0));

/**
 * Nothing unless the bytes start with a whole frame.
 * @param {Uint8Array} bytes
 */
export function frameData(bytes) {
  if (bytes.length < PRELUDE) return false;
  const prelude = new DataView(bytes.buffer, bytes.byteOffset);
  const [size, headers] = [prelude.getUint32(0), prelude.getUint32(4)];
  if (size > bytes.length) return false;
  const utf8 = new TextDecoder();
  let text = utf8.decode(bytes.subarray(PRELUDE + headers, size - CHECKSUM));
  const wrapped = /"bytes": ?"([A-Za-z0-9+/]*)=*"/.exec(text);
  if (wrapped && wrapped[1].length % 4 !== 1) text = utf8.decode(fromBase64(wrapped[1]));
  return html("pre", { class: "frame-data" }, text.length > SHOWN ? `${text.slice(0, SHOWN)}…` : text);
}
