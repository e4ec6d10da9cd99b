// What each state of a node, key or run is called, and its icon. Each has a colour of the same name in theme.css.
import { project } from "./project.js";

// The most urgent first.
export const STATES = {
  running: ["Running", "spinner"],
  failed: ["Failed", "cross"],
  blocked: ["Blocked", "lock"],
  stale: ["Stale", "clock"],
  behind: ["Behind", "pin"],
  partial: ["Partial", "half"],
  never_run: ["Never run", "dashed"],
  unknown: ["Unknown", "question"],
  cached: ["Cached", "check"],
  always_runs: ["Always runs", "repeat"],
};

// Each with the state whose colour it takes.
export const RUN_STATES = {
  pending: ["Queued", "dashed", "never_run"],
  running: ["Running", "spinner", "running"],
  success: ["Succeeded", "check", "cached"],
  failed: ["Failed", "cross", "failed"],
  stopping: ["Cancelling", "spinner", "stale"],
  stopped: ["Stopped", "stop", "never_run"],
  cancelled: ["Cancelled", "stop", "never_run"],
  interrupted: ["Interrupted", "alert", "stale"],
  error: ["Error", "alert", "failed"],
};

export const isBlocked = (node) => node.cache.reason === "blocked";

/** A run that has its error already is waiting for its steps to stop. */
export const statusOf = (run) => (run.status === "running" && run.error ? "stopping" : run.status);

export function stateOf(node) {
  if (project.running.has(node.id)) return "running";
  if (isBlocked(node)) return "blocked";
  if (node.last?.status === "failed") return "failed";
  return node.cache.behind ? "behind" : node.cache.state;
}

/** Pairs of a state and how many of these have it, the most urgent first. */
export function byUrgency(items, state = (item) => item.state) {
  const counts = Object.fromEntries(Object.keys(STATES).map((name) => [name, 0]));
  for (const item of items) counts[state(item)]++;
  return Object.entries(counts).filter(([, number]) => number);
}

export const tally = (nodes) => byUrgency(nodes, stateOf);

/** As a patch of colour, what needs no attention is paler. The rest then stands out to colour-blind eyes too. */
export const strength = (state) => ({ cached: 0.45, never_run: 0.35 })[state] ?? 1;
