// Tells the proxy what the page shows, each time that it changes. The proxy does the judging.

import { FasterClock } from "./clock.js";
import { Look, typedIn } from "./look.js";

const KEY = Symbol.for("sse-chaos");
const TICK_MS = 100;
const LEAST_GAP_MS = 20;
const LONGEST_HOLD_MS = 15_000;

/**
 * Half of a surrogate pair goes as what the page shows for it.
 * @param {unknown} value
 */
function toJson(value) {
  return JSON.stringify(value, (_key, each) => (typeof each === "string" ? each.replace(/\p{Cs}/gu, "\ufffd") : each));
}

/** Much cheaper than a look, and the same while only numbers change. */
function outline() {
  return document.body?.outerHTML.replace(/[\d.]+/g, "");
}

class Observer {
  #later = setTimeout.bind(globalThis);
  #every = setInterval.bind(globalThis);
  #now = performance.now.bind(performance);
  #Socket = WebSocket;
  #clock = new FasterClock();
  #changes = new MutationObserver(() => this.#changed());
  /** @type {WebSocket | undefined} */
  #socket;
  #unsent = [JSON.stringify({ address: location.pathname })];
  /** @type {Look | undefined} */
  #look;
  #reported = "";
  #gist = "";
  #isDirty = true;
  #nextLookAt = 0;
  #ticksOwed = 0;
  #isSkipping = false;
  #isPressing = false;
  #user = { acts: 0, presses: 0, typed: /** @type {string[]} */ ([]) };
  #typing = "";
  #requests = 0;
  #calls = 0;
  /** @type {EventSource[]} */
  #broken = [];
  /** @type {string[]} */
  #dialogs = [];
  /** @type {(() => void)[]} */
  #waiting = [];

  constructor() {
    this.#watchUser();
    this.#watchCalls();
    this.#watchRoot(document);
    for (const type of ["transitionend", "animationend", "scrollend"]) addEventListener(type, () => this.#changed(), true);
    let ticks = 0;
    this.#every(() => {
      // A style sheet or a field's value can change with no event.
      if (++ticks % 4 === 0 && this.#now() >= this.#nextLookAt) this.#report();
      if (this.#socket?.readyState === WebSocket.OPEN) this.#ticksOwed++;
      if (!this.#isDirty) this.#sendTicks();
    }, TICK_MS);
  }

  /** For a runner to await before it closes the page. */
  get settled() {
    this.#report();
    this.#send({ held: true });
    return new Promise((resolve) => {
      this.#waiting.push(() => resolve(true));
      this.#later(() => resolve(false), this.#socket?.readyState === WebSocket.OPEN ? LONGEST_HOLD_MS : 0);
    });
  }

  /** @param {string} address */
  connect(address) {
    if (this.#socket) return;
    const socket = (this.#socket = new this.#Socket(address.replace(/^http/, "ws")));
    socket.onopen = () => this.#unsent.splice(0).forEach((text) => socket.send(text));
    socket.onmessage = ({ data }) => void this.#obey(JSON.parse(data));
    socket.onclose = () => void this.#obey({ settled: true });
  }

  /** @param {object} message */
  #send(message) {
    const state = this.#socket?.readyState ?? WebSocket.CONNECTING;
    if (state === WebSocket.OPEN) this.#socket?.send(toJson(message));
    else if (state === WebSocket.CONNECTING) this.#unsent.push(toJson(message));
  }

  /** A tick says that the latest look still holds, so it waits for one that is due. */
  #sendTicks() {
    for (; this.#ticksOwed > 0; this.#ticksOwed--) this.#send({});
  }

  /** @param {{ settled?: boolean, skipTo?: number, soundFor?: number, press?: string, presses?: number }} order */
  async #obey({ settled, skipTo, soundFor = 0, press, presses }) {
    if (settled) this.#waiting.splice(0).forEach((resolve) => resolve());
    if (press && presses === this.#user.presses) {
      this.#report();
      this.#user.presses++;
      this.#isPressing = true;
      this.#look?.buttons.get(press)?.click();
      this.#isPressing = false;
      this.#report();
    }
    if (skipTo && !this.#isSkipping) {
      const [gist, requests] = [this.#gist, this.#requests];
      this.#isSkipping = true;
      let markup = outline();
      await this.#clock.skipTo(skipTo * 1000, soundFor * 1000, () => {
        // On this clock a toast can come and go before the next look is due.
        if (this.#isDirty && markup !== (markup = outline())) this.#report();
        return this.#gist !== gist || this.#requests !== requests;
      });
      this.#isSkipping = false;
      this.#calls += this.#requests - requests;
      this.#report();
    }
  }

  /** Looks at once if it may, since the test can close the page at any moment. */
  #changed() {
    const wait = this.#nextLookAt - this.#now();
    if (wait <= 0) return this.#report();
    if (!this.#isDirty) this.#later(() => this.#isDirty && this.#report(), wait);
    this.#isDirty = true;
  }

  #report() {
    const began = this.#now();
    this.#isDirty = false;
    const { lines, marks, busy, fields, roots, picture } = (this.#look = new Look());
    roots.forEach((root) => this.#watchRoot(root));
    const look = {
      lines,
      marks: [...marks, ...this.#dialogs.splice(0), ...(this.#title ? [`title "${this.#title}"`] : [])],
      busy,
      fields,
      ...this.#user,
      skipped: this.#clock.ahead / 1000,
      calls: this.#calls,
      reconnecting: this.#broken.some((source) => source.readyState === EventSource.CONNECTING),
    };
    const text = JSON.stringify(look);
    const drawn = toJson(picture);
    this.#gist = JSON.stringify([lines, marks]).replace(/[\d.]+/g, "");
    // A picture that only moves, as a spinner does, is sent now and then.
    const key = `${text} ${Math.round(drawn.length / 64)} ${Math.floor(began / 1000)}`;
    if (key !== this.#reported) this.#send({ look, picture: drawn });
    this.#reported = key;
    this.#sendTicks();
    // It takes at most a fifth of the page's time.
    this.#nextLookAt = this.#now() + Math.min(Math.max(LEAST_GAP_MS, 4 * (this.#now() - began)), 400);
  }

  /** A tab's title can tell, but a page that has only that is blank. */
  get #title() {
    return this.#look?.lines.length ? document.title : "";
  }

  /** @param {Node} root */
  #watchRoot(root) {
    this.#changes.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
  }

  #watchUser() {
    const act = () => {
      if (this.#isPressing) return;
      if (this.#isDirty) this.#report();
      if (this.#typing.trim()) this.#user.typed.push(this.#typing);
      this.#typing = "";
      this.#user.acts++;
      this.#nextLookAt = 0;
      this.#later(() => this.#changed());
    };
    addEventListener("click", act, true);
    addEventListener("keydown", (event) => event.key === "Enter" && act(), true);
    addEventListener("input", (event) => void (this.#typing = typedIn(event.composedPath()[0]) ?? this.#typing), true);
  }

  #watchCalls() {
    /**
     * @param {any} owner
     * @param {string} name
     * @param {(given: any[]) => void} note
     */
    const spy = (owner, name, note) => {
      owner[name] = new Proxy(owner[name], {
        apply(real, self, given) {
          note(given);
          return Reflect.apply(real, self, given);
        },
      });
    };
    const complain = (/** @type {unknown[]} */ ...said) => {
      const texts = said.filter((each) => typeof each === "string" || each instanceof Error);
      if (texts.length > 0) this.#send({ error: texts.join(" ").slice(0, 2000) });
    };
    spy(globalThis, "fetch", () => this.#requests++);
    spy(XMLHttpRequest.prototype, "send", () => this.#requests++);
    spy(console, "error", (given) => complain(...given));
    addEventListener("error", (event) => complain(event.message));
    addEventListener("unhandledrejection", (event) => complain(event.reason));
    // A reload by the test or the user does not come here.
    /** @type {any} */ (globalThis).navigation?.addEventListener("navigate", (/** @type {any} */ event) => {
      if (event.navigationType === "reload") this.#send({ leaves: true });
    });
    for (const name of ["alert", "confirm"]) {
      spy(globalThis, name, ([text]) => {
        this.#dialogs.push(`dialog "${String(text)}"`);
        this.#report();
      });
    }
    // The browser's own wait before it reconnects is on no timer of the page's.
    globalThis.EventSource = new Proxy(EventSource, {
      construct: (real, given, type) => {
        const source = Reflect.construct(real, given, type);
        source.addEventListener("error", () => {
          if (!this.#broken.includes(source)) this.#broken.push(source);
          this.#later(() => this.#changed());
        });
        this.#requests++;
        return source;
      },
    });
  }
}

/**
 * Both an adapter and the proxy may add the script. The proxy's tag has the page's own origin,
 * which its policy allows, so an adapter's copy waits to see if one comes.
 * @param {string} address
 */
export function observe(address) {
  const tag = document.currentScript;
  const isTagged = tag instanceof HTMLScriptElement && tag.src !== "";
  // Cypress shows the app in a frame, and gives only that frame the script.
  const isPage = top === self || "Cypress" in self;
  if (!isTagged && (!isPage || !/^(https?|file):$/.test(location.protocol))) return;
  const host = /** @type {Record<symbol, Observer>} */ (/** @type {unknown} */ (globalThis));
  const observer = (host[KEY] ??= new Observer());
  if (isTagged) {
    observer.connect(tag.src);
    tag.remove();
  } else if (document.readyState === "loading") {
    document.addEventListener("readystatechange", () => observer.connect(address));
  } else {
    observer.connect(address);
  }
}
