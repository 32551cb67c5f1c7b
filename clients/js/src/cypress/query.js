"use strict";

/**
 * Makes a Cypress query of an asynchronous read. A query must answer at once, and Cypress calls it
 * again until the assertions after it pass. So each call gives the latest answer and asks for a
 * newer one.
 * @template Value
 * @param {() => Promise<Value>} read
 * @returns {() => Value}
 */
function polling(read) {
  /** @type {{ value: Value } | undefined} */
  let latest;
  /** @type {unknown} */
  let failure = new Error("The sse-chaos proxy has not answered yet.");
  let reading = false;

  return () => {
    if (!reading) {
      reading = true;
      read()
        .then((value) => (latest = { value }))
        .catch((error) => {
          latest = undefined;
          failure = error;
        })
        .finally(() => (reading = false));
    }
    if (!latest) throw failure;
    return latest.value;
  };
}

module.exports = { polling };
