// What each state of a node, key or run is called, and its icon. Each has a colour of the same name in theme.css.
import { checksOf, project } from "./project.js";

// The most urgent first.
export const STATES = {
  running: ["Running", "spinner"],
  failed: ["Failed", "cross"],
  check_failed: ["Check failed", "check_failed"],
  blocked: ["Blocked", "lock"],
  stale: ["Stale", "clock"],
  warned: ["Warning", "alert"],
  behind: ["Behind", "pin"],
  partial: ["Partial", "half"],
  never_run: ["Never run", "dashed"],
  unknown: ["Unknown", "question"],
  cached: ["Cached", "tick"],
  passed: ["Passed", "tick"],
  always_runs: ["Always runs", "repeat"],
};

// Each with the state whose colour it takes.
export const RUN_STATES = {
  pending: ["Queued", "dashed", "never_run"],
  running: ["Running", "spinner", "running"],
  success: ["Succeeded", "tick", "cached"],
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
  if (hasFailed(node)) return node.blocking === false ? "warned" : "failed";
  const state = node.cache.behind ? "behind" : node.cache.state;
  if (node.kind === "check") return state === "cached" ? "passed" : state;
  const failed = failedChecks(node);
  if (failed.some((check) => check.blocking)) return "check_failed";
  return failed.length && state === "cached" ? "warned" : state;
}

export const hasFailed = (node) => node.last?.status === "failed";

/** With those that a mistake keeps from running. The blocking ones come first. */
export const failedChecks = (node) =>
  checksOf(node)
    .filter((check) => hasFailed(check) || isBlocked(check))
    .sort((one, other) => other.blocking - one.blocking);

/** Pairs of a state and how many of these have it, the most urgent first. */
export function byUrgency(items, state = (item) => item.state) {
  const counts = Object.fromEntries(Object.keys(STATES).map((name) => [name, 0]));
  for (const item of items) counts[state(item)]++;
  return Object.entries(counts).filter(([, number]) => number);
}

export const tally = (nodes) => byUrgency(nodes, stateOf);

/** As a patch of colour, what needs no attention is paler. The rest then stands out to colour-blind eyes too. */
export const strength = (state) => ({ cached: 0.45, passed: 0.45, never_run: 0.35 })[state] ?? 1;
