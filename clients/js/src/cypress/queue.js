"use strict";
// How the client's asynchronous calls get into Cypress's queue of commands, and around it.

/**
 * Queues an asynchronous call. It gets as long as a request does, and not a command's 4 s.
 * @template Result
 * @param {() => Promise<Result>} call
 * @param {{ waitMs?: number }} [wait]
 */
function run(call, { waitMs = 0 } = {}) {
  return /** @type {Cypress.Chainable<Result>} */ (
    cy.then({ timeout: Cypress.config("responseTimeout") + waitMs }, call)
  );
}

/** @type {(call: () => Promise<unknown>) => Cypress.Chainable<null>} */
const runForEffect = (call) => run(() => call().then(() => null));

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

/**
 * `fetch` by way of `cy.request`, which leaves from Cypress's own process: it has no Origin and no
 * CORS, so the page and the proxy may be different hosts. `cy.now` runs it outside the command
 * queue, which a query may not use, and lets a network error be caught.
 * @type {import("../../types").ControlFetch}
 */
const fetchByRequest = async (url, { method, headers, body }) => {
  const response = await /** @type {Promise<Cypress.Response<unknown>>} */ (
    cy.now("request", {
      url,
      method,
      headers,
      ...(body === undefined ? {} : { body }),
      timeout: Cypress.config("responseTimeout") + Number(new URL(url).searchParams.get("waitMs")),
      failOnStatusCode: false,
      // A repeated trigger would be a second fault.
      retryOnNetworkFailure: false,
      log: false,
    })
  );
  const text = typeof response.body === "string" ? response.body : JSON.stringify(response.body);
  return new Response(text || null, { status: response.status });
};

module.exports = { fetchByRequest, polling, run, runForEffect };
