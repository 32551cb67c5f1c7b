// Repeats the page's refresh for ever, one run at a time.

const PAUSE_MS = 400;
const HIDDEN_PAUSE_MS = 5000;
const REST = 3; // times the length of a slow run, so that a large stream burdens neither side

/** Has the next run start as soon as it can. */
export let pollNow = () => {};

/** @param {() => Promise<void>} work */
export async function poll(work) {
  document.addEventListener("visibilitychange", () => document.hidden || pollNow());
  for (;;) {
    const woken = new Promise((resolve) => (pollNow = () => resolve(null)));
    const start = performance.now();
    await work();
    const pause = document.hidden ? HIDDEN_PAUSE_MS : Math.max(PAUSE_MS, REST * (performance.now() - start));
    setTimeout(pollNow, Math.min(pause, HIDDEN_PAUSE_MS));
    await woken;
  }
}
