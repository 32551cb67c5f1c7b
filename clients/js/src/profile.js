"use strict";
// A profile or a rule as the body of a request. The proxy does the validating.

const { badArgument } = require("./error");

/** @param {import("../types").ProfileSource} profile */
function profileText(profile) {
  if (typeof profile !== "string") return jsonText(profile, "profile");
  if (/^[\w-]+$/.test(profile)) return JSON.stringify({ extends: profile });
  if (/^\S+\.(ya?ml|json)$/.test(profile)) {
    throw badArgument(`${profile} looks like a path. Read the file and pass its text.`);
  }
  return profile;
}

/**
 * Refuses what `JSON.stringify` would quietly turn into `{}`, `null` or nothing.
 * @param {unknown} value
 * @param {string} noun
 */
function jsonText(value, noun) {
  if (typeof value !== "object" || value === null) {
    throw badArgument(`Expected a ${noun}, but got ${String(value)}.`);
  }
  return JSON.stringify(value, (key, item) => {
    const kind = Object.prototype.toString.call(item).slice("[object ".length, -1);
    const plain = ["Object", "Array", "String", "Boolean", "Null", "Undefined"].includes(kind);
    if (plain || Number.isFinite(item)) return item;
    const hint =
      kind === "RegExp" ? " Patterns are text, in which * is any run of characters." : "";
    throw badArgument(
      `${key ? `\`${key}\` of the` : "The"} ${noun} is ${kind === "Number" ? item : `a ${kind}`}, ` +
        `which cannot be sent as JSON.${hint}`,
    );
  });
}

module.exports = { profileText, jsonText };
