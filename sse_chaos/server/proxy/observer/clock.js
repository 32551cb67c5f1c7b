// A clock that can be put forward, so that a timeout of minutes passes in a moment.
// Until then the page's timers are the browser's own.

/** @typedef {{ ms: number, due: number, every: number | null, run: () => void, real: number, isRenewal: boolean }} Timer */

export class FasterClock {
  /** How far it is ahead, in ms. */
  ahead = 0;
  /** @type {Map<unknown, Timer>} by the id that the page was given */
  #timers = new Map();
  /** @type {Timer | undefined} the one that the page has just cleared */
  #cleared;
  #now = performance.now.bind(performance);
  #set = setTimeout.bind(globalThis);
  #clear = clearTimeout.bind(globalThis);

  constructor() {
    const realDate = Date.now;
    const date = () => realDate() + Math.round(this.ahead);
    performance.now = () => this.#now() + this.ahead;
    Date.now = date;
    globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
      construct: (target, given, type) => Reflect.construct(target, given.length ? given : [date()], type),
    });
    AbortSignal.timeout = (ms) => {
      const controller = new AbortController();
      setTimeout(() => controller.abort(new DOMException("signal timed out", "TimeoutError")), ms);
      return controller.signal;
    };
    for (const name of /** @type {const} */ (["setTimeout", "setInterval"])) {
      globalThis[name] = new Proxy(globalThis[name], {
        apply: (real, _self, given) => this.#add(real, name === "setInterval", given),
      });
    }
    globalThis.clearTimeout = globalThis.clearInterval = (id) => {
      this.#cleared = this.#timers.get(id);
      queueMicrotask(() => (this.#cleared = undefined));
      this.#clear(this.#cleared?.real ?? id);
      this.#timers.delete(id);
    };
  }

  /**
   * Runs the timers in their order, until the clock is so far ahead or `stops()` says so.
   * @param {number} ms
   * @param {number} spared a timeout shorter than this keeps to real time, if it is being put off
   * @param {() => boolean} stops
   */
  async skipTo(ms, spared, stops) {
    const isSpared = (/** @type {Timer} */ timer) => timer.isRenewal && timer.ms < spared;
    const turn = new MessageChannel();
    const began = this.#now();
    while (this.ahead < ms && this.#now() - began < 200) {
      const [next] = [...this.#timers].filter(([, timer]) => !isSpared(timer)).sort(([, a], [, b]) => a.due - b.due);
      const needed = next ? next[1].due - this.#now() : Infinity;
      const step = Math.max(Math.min(needed, ms) - this.ahead, 0);
      for (const timer of this.#timers.values()) if (isSpared(timer)) timer.due += step;
      this.ahead = Math.max(this.ahead, Math.min(needed, ms));
      if (needed > ms) break;
      this.#fire(...next);
      await new Promise((resolve) => {
        turn.port1.onmessage = resolve;
        turn.port2.postMessage(null);
      });
      if (stops()) break;
    }
    for (const [id, timer] of this.#timers) this.#arm(id, timer);
  }

  /**
   * @param {Function} real
   * @param {boolean} repeats
   * @param {any[]} given
   */
  #add(real, repeats, given) {
    const [handler, delay, ...rest] = given;
    if (typeof handler !== "function") return real.apply(globalThis, given);
    const ms = Math.max(delay | 0, 0);
    const run = () => handler.apply(globalThis, rest);
    const isRenewal = !repeats && this.#cleared?.ms === ms;
    /** @type {Timer} */
    const timer = { ms, due: performance.now() + ms, every: repeats ? Math.max(ms, 4) : null, run, real: 0, isRenewal };
    const tick = () => {
      if (repeats) timer.due = performance.now() + ms;
      else this.#timers.delete(id);
      run();
    };
    const id = (timer.real = real.call(globalThis, tick, delay));
    this.#timers.set(id, timer);
    return id;
  }

  /**
   * @param {unknown} id
   * @param {Timer} timer
   */
  #fire(id, timer) {
    this.#clear(timer.real);
    if (timer.every === null) this.#timers.delete(id);
    else this.#arm(id, Object.assign(timer, { due: performance.now() + timer.every }));
    try {
      timer.run();
    } catch (error) {
      reportError(error);
    }
  }

  /**
   * @param {unknown} id
   * @param {Timer} timer
   */
  #arm(id, timer) {
    this.#clear(timer.real);
    timer.real = this.#set(() => this.#fire(id, timer), timer.due - performance.now());
  }
}
