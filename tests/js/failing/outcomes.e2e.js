// Some of these fail on purpose. examples.test.js runs them.
/* global describe, it */

import { browser } from "@wdio/globals";
import { lettersWithout, readInPage } from "../../browser/harness/site.js";

async function lose(onNth, options) {
  await browser.url("/chat");
  await browser.injectChaos(lettersWithout(onNth), options);
  await browser.execute(readInPage, "/letters");
}

describe("outcomes", () => {
  it("misses its fault", () => lose(20));
  it("meets its fault", () => lose(2));
  it("opts out", () => lose(20, { strict: false }));
});
