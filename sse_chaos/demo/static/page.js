// Ties the document to an Exchange. Whatever comes from the stream or the URL is shown as text.

import { Exchange } from "./exchange.js";
import { BUGS, readSwitches } from "./switches.js";

const parts = find("#parts", HTMLTemplateElement).content;
const indicator = find("#indicator", HTMLElement, parts);
const retry = find("#retry", HTMLButtonElement, parts);
const conversation = find("#conversation", HTMLElement);
const status = find("#status", HTMLElement);
const prompt = find("#prompt", HTMLInputElement);
const send = find("#send", HTMLButtonElement);
const transportMenu = find("#transport", HTMLSelectElement);
const bugMenu = find("#bug", HTMLSelectElement);

/** @type {import("./switches.js").Switches | null} for the next question */
let switches = null;

offerSwitches();
followAddress();
addEventListener("popstate", followAddress);
// Back may bring this page back as it was left, with a menu that the browser has restored.
addEventListener("pageshow", followAddress);
takeQuestions();

function followAddress() {
  try {
    switches = readSwitches(new URL(location.href));
    const bug = switches.bug && BUGS[switches.bug];
    showNotice(bug ? `This page now ${bug.does}. The profile ${bug.profile} shows it.` : "");
  } catch (error) {
    switches = null;
    showNotice(error instanceof Error ? error.message : String(error));
  }
  transportMenu.value = switches?.transport ?? "eventsource";
  bugMenu.value = switches?.bug ?? "";
  send.disabled = !switches;
}

function offerSwitches() {
  bugMenu.append(...Object.keys(BUGS).map((name) => new Option(name)));
  for (const menu of [transportMenu, bugMenu]) {
    menu.addEventListener("change", () => {
      const query = new URLSearchParams(location.search);
      query.set("transport", transportMenu.value);
      query.set("bug", bugMenu.value);
      // Where the two menus disagree, the one just changed wins.
      const bug = Object.entries(BUGS).find(([name]) => name === bugMenu.value)?.[1];
      if (bug?.fetchOnly && transportMenu.value !== "fetch") {
        query.delete(menu === bugMenu ? "transport" : "bug");
      }
      if (!bug) query.delete("bug");
      // A reload would take the focus from a menu at the first arrow key.
      history.pushState(null, "", `?${query}`);
      followAddress();
    });
  }
}

function takeQuestions() {
  /** @type {Exchange | undefined} */
  let exchange;
  find("#composer", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    if (!switches) return;
    const question = prompt.value.trim() || prompt.placeholder;
    prompt.value = "";
    exchange?.close();
    const bubble = addBubbles(question);
    exchange = new Exchange(question, switches, (view) => render(view, bubble));
    exchange.open();
  });
  retry.addEventListener("click", () => {
    exchange?.open();
    prompt.focus();
  });
  send.addEventListener("click", (event) => {
    // The second click of a double click would replace the question with the placeholder.
    if (event.detail > 1 && !prompt.value) event.preventDefault();
  });
}

/**
 * @param {string} question
 * @returns {HTMLElement} the answer's bubble. Only the latest has the test id.
 */
function addBubbles(question) {
  const previous = conversation.querySelector("[data-testid=answer]");
  previous?.removeAttribute("data-testid");
  if (previous?.getAttribute("data-state") === "streaming") {
    previous.setAttribute("data-state", "interrupted");
  }
  const bubble = create("p", "answer");
  bubble.dataset.testid = "answer";
  conversation.append(create("p", "question", question), bubble);
  return bubble;
}

/**
 * @param {import("./exchange.js").View} view
 * @param {HTMLElement} bubble
 */
function render({ state, message, canRetry, pieces }, bubble) {
  bubble.replaceChildren(...pieces.map((piece) => piece ?? create("span", "gap")));
  bubble.dataset.state = status.dataset.state = state;
  if (status.textContent !== message) status.textContent = message;

  // These two are in the document only while they show, so that "exists" and "is visible" agree.
  if (state !== "streaming") indicator.remove();
  else if (!indicator.isConnected) status.before(indicator);
  if (!canRetry) retry.remove();
  else if (!retry.isConnected) status.after(retry);

  conversation.scrollTop = conversation.scrollHeight;
}

/** @param {string} text */
function showNotice(text) {
  Object.assign(find("#notice", HTMLElement), { textContent: text, hidden: !text });
}

/**
 * @param {string} tag
 * @param {string} className
 */
function create(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} root
 * @returns {T}
 */
function find(selector, type, root = document) {
  const element = root.querySelector(selector);
  if (element instanceof type) return element;
  throw new Error(`The page has no ${selector}`);
}
