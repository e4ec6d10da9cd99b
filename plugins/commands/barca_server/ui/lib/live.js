// Keeps pages current. One cheap request, the pulse, tells when anything else is worth fetching again.
import { get } from "./api.js";

const BUSY_MS = 500;
const IDLE_MS = 1000;

/** `runs` are those in progress. `version` changes with any run or source file, and `server` with a restart. */
export const pulse = { runs: [], version: null, server: null, error: null };
const events = new EventTarget();
let wake = () => {};

export const onPulse = (signal, listener) => events.addEventListener("pulse", listener, { signal });

/** For when the user has just changed something. */
export const beatNow = () => wake();

/** Resolves after the first pulse. */
export function startPulse() {
  document.addEventListener("visibilitychange", beatNow);
  addEventListener("focus", () => events.dispatchEvent(new Event("return")));
  beat();
  return new Promise((resolve) => events.addEventListener("pulse", resolve, { once: true }));
}

async function beat() {
  for (;;) {
    if (!document.hidden || !pulse.version) {
      try {
        Object.assign(pulse, await get("ui/api/pulse"), { error: null });
      } catch (error) {
        Object.assign(pulse, { runs: [], version: null, error });
      }
      events.dispatchEvent(new Event("pulse"));
    }
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, pulse.runs.length ? BUSY_MS : IDLE_MS);
    });
  }
}

/**
 * Calls `load` now and whenever the pulse's version changes, and `show` when its reply differs from the last.
 * `again(took)` gives the milliseconds after which to load even with no change. Returns a function that loads now.
 */
export function follow(signal, { load, show, fail, again = () => Infinity }) {
  let version, shown;
  let [busy, wanted, ended, took] = [false, false, 0, 0];

  async function fetchOnce() {
    const started = performance.now();
    version = pulse.version;
    const [reply, error] = await load().then(
      (reply) => [reply],
      (error) => [null, error],
    );
    ended = performance.now();
    took = ended - started;
    if (error?.unreachable) version = null;
    const text = error ? `!${error.message}` : JSON.stringify(reply);
    // While the server is away, what it last said is of more use than an error.
    if (signal?.aborted || wanted || text === shown || (error?.unreachable && shown)) return;
    shown = text;
    if (error) fail(error);
    else show(reply);
  }

  async function reload() {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted && !signal?.aborted) {
        wanted = false;
        await fetchOnce();
      }
    } finally {
      busy = false;
    }
  }

  onPulse(signal, () => {
    const rested = performance.now() - ended;
    // A costly reply is asked for less often, so that watching a run does not slow it down.
    const due = pulse.version === version ? again(took) : pulse.runs.length ? took * 4 : 0;
    if (!busy && pulse.version && rested >= due) reload();
  });
  events.addEventListener("return", () => busy || reload(), { signal });
  reload();
  return reload;
}

/** For replies that data files can change, which the pulse does not cover: at most 2% of the server's time. */
export const nowAndThen = (took) => Math.max(5000, took * 50);
