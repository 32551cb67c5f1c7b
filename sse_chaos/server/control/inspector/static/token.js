// Asks for the proxy's --token.

import { byId, field, setText } from "./dom.js";

/**
 * Resolves once a token has been entered.
 * @param {import("./api.js").Api} api
 * @returns {Promise<void>}
 */
export function askForToken(api) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("token-dialog"));
  setText(byId("token-problem"), api.token ? "The proxy refused that token." : "");
  field("token").value = "";
  dialog.showModal();
  dialog.onclose = () => dialog.showModal(); // nothing works without it
  return new Promise((resolve) => {
    byId("token-form").onsubmit = (event) => {
      event.preventDefault();
      api.useToken(field("token").value.trim());
      dialog.onclose = null;
      dialog.close();
      resolve();
    };
  });
}
