"use strict";
// Cypress fetches a page's HTML itself, so during a hunt the proxy adds no observer to it.

const { runForEffect } = require("./queue");

/** @type {Cypress.AUTWindow | undefined} */
let app;

/**
 * Adds the observer to each page of this spec.
 * @param {string} [url] Where its script is, during a hunt.
 */
function observe(url) {
  if (!url) return;
  cy.request({ url, log: false }).then(({ body }) => {
    Cypress.on("window:before:load", (window) => void (app = window).eval(body));
  });
}

/** Keeps the page open until the hunt has judged it. */
function awaitSettled() {
  const settled = async () => Reflect.get(Object(app), Symbol.for("sse-chaos"))?.settled;
  // A page that has moved to another origin cannot be asked.
  if (app) runForEffect(() => settled().catch(() => {}));
}

module.exports = { awaitSettled, observe };
