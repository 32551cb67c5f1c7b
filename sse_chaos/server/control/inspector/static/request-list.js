// A scope's requests, newest first.

import { byId, field, html, keepChildren, refill, setText, span } from "./dom.js";
import { chip } from "./glyphs.js";
import { counted, number, sort, state } from "./words.js";

/** @import { RequestSummary } from "./types" */

const SHOWN = 200;
const SHOWN_FAULTS = 3;

/** @param {RequestSummary} request */
const metFault = ({ applied }) => Object.keys(applied).length > 0;

/** @param {RequestSummary} request */
const isNotable = (request) => request.stream || request.error !== null || request.endedBy === "error" || metFault(request);

/** @param {RequestSummary} request */
function lines(request) {
  const faults = Object.entries(request.applied);
  // Until the upstream's end has passed, more events may have come than `eventsIn` has counted.
  const came = request.endedBy === "upstream" ? `${number(request.eventsIn)} in, ` : "";
  const events = request.stream && `${came}${number(request.eventsOut)} out`;
  const chips = faults
    .slice(0, SHOWN_FAULTS)
    .map(([fault, count]) => chip(fault, { suffix: count > 1 ? ` ×${number(count)}` : "" }));
  return [
    span("url", span("quiet", sort(request)), " ", request.url),
    span(
      "facts quiet small",
      span(`state ${request.open ? "open" : ""}`, state(request)),
      request.status !== null && span("", String(request.status)),
      events && span("", events),
    ),
    request.error !== null && span("warning", request.error),
    faults.length > 0 &&
      span("faults line wraps", ...chips, faults.length > SHOWN_FAULTS && span("quiet", `+${faults.length - SHOWN_FAULTS}`)),
  ];
}

/** Lists the requests, and knows which one is on show: the chosen one, or else the newest stream. */
export class RequestList {
  #list = byId("requests");
  #follow = field("follow");
  /** @type {RequestSummary[]} */ #requests = [];
  #missing = "";
  #onChange;
  /** @type {string | null} The reader's choice. Without one, the newest stream is on show. */
  chosen = null;

  /** @param {() => void} onChange called when `current` may have changed */
  constructor(onChange) {
    this.#onChange = onChange;
    byId("request-filter").oninput = byId("all-requests").oninput = () => {
      this.#draw();
      onChange();
    };
    this.#follow.oninput = () => {
      if (this.#follow.checked) this.#list.parentElement?.scrollTo(0, 0);
      this.choose(this.#follow.checked ? null : (this.current?.id ?? null));
    };
    this.#list.onkeydown = (event) => {
      const button = /** @type {HTMLElement} */ (event.target);
      const next = { ArrowUp: button.previousElementSibling, ArrowDown: button.nextElementSibling }[event.key];
      if (!(next instanceof HTMLElement)) return;
      event.preventDefault();
      next.focus();
      next.click();
    };
  }

  /**
   * @param {RequestSummary[]} requests oldest first
   * @param {string} missing says what the list lacks
   */
  show(requests, missing) {
    [this.#requests, this.#missing] = [requests, missing];
    this.#draw();
  }

  get current() {
    if (this.chosen !== null) return this.#requests.find(({ id }) => id === this.chosen) ?? null;
    // What a socket's client sends is seldom the point, unless a fault acted on it.
    return this.#matching().findLast((request) => (request.direction === "up" ? metFault : isNotable)(request)) ?? null;
  }

  /** @param {string | null} id */
  choose(id) {
    this.chosen = id;
    this.#draw();
    this.#onChange();
  }

  #matching() {
    const text = field("request-filter").value.trim().toLowerCase();
    return this.#requests.filter(({ method, url }) => !text || `${method} ${url}`.toLowerCase().includes(text));
  }

  #draw() {
    const [matching, current] = [this.#matching(), this.current];
    this.#follow.checked = this.chosen === null;
    const wanted = matching.filter((request) => field("all-requests").checked || request === current || isNotable(request));
    const shown = wanted.slice(-SHOWN).reverse();
    const ids = shown.map(({ id }) => id);
    const stop = shown.find((request) => request === current) ?? shown[0];
    keepChildren(this.#list, ids, () => html("button", { class: "entry bare clips-each" })).forEach((button, place) => {
      const request = shown[place];
      button.ariaCurrent = String(request === current);
      button.tabIndex = request === stop ? 0 : -1;
      button.title = request.url;
      button.onclick = () => this.choose(request.id);
      refill(button, request, () => lines(request));
    });
    const others = matching.length - wanted.length;
    const notes = [
      matching.length === 0 && (this.#requests.length ? "No URL holds that text." : "None yet."),
      wanted.length > SHOWN && `Filter to find the ${number(wanted.length - SHOWN)} older ones.`,
      others > 0 && `Hidden: ${counted(others, "request")} with no stream and no fault.`,
      this.#missing,
    ];
    setText("requests-note", notes.filter(Boolean).join(" "));
  }
}
