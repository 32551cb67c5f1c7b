"use strict";

/**
 * Keeps line breaks and escape codes in a name or a URL from acting on the terminal.
 * @param {string} text
 */
function printable(text) {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    const hex = Number(character.codePointAt(0)).toString(16);
    return hex.length <= 2 ? `\\x${hex.padStart(2, "0")}` : `\\u{${hex}}`;
  });
}

module.exports = { printable };
