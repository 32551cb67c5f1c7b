// Repeats a piece of work for ever, one run at a time.

const PAUSE_MS = 400;
const HIDDEN_PAUSE_MS = 5000;
const REST = 3; // times the length of a slow run, so that a large stream burdens neither side

export class Poll {
  #again = false;
  #wake = () => {};

  /** @param {() => Promise<void>} work */
  async run(work) {
    document.addEventListener("visibilitychange", () => document.hidden || this.now());
    for (;;) {
      const start = performance.now();
      this.#again = false;
      await work();
      if (this.#again) continue;
      const pause = document.hidden ? HIDDEN_PAUSE_MS : Math.max(PAUSE_MS, REST * (performance.now() - start));
      await new Promise((resolve) => {
        this.#wake = () => resolve(null);
        setTimeout(this.#wake, Math.min(pause, HIDDEN_PAUSE_MS));
      });
    }
  }

  /** Has the next run start as soon as it can. */
  now() {
    this.#again = true;
    this.#wake();
  }
}
