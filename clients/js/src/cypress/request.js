"use strict";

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

module.exports = { fetchByRequest };
