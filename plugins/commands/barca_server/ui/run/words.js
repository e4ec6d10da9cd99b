// A run in a few words.
import { count } from "../lib/format.js";

const MOST_NAMED = 10;

export const TRIGGERS = { manual: "Command line", api: "API or UI", schedule: "Schedule", client: "Remote command" };

/** "flows/sales.py:total[year=2024]" as "total[year=2024]". */
export const shortName = (id) => id.replace(/^[^[]*?\.[a-z]+:/, "");

export function runTitle({ command, target }) {
  const names = target ? target.split(",").map(shortName) : ["all"];
  const more = names.length > MOST_NAMED ? ` and ${count(names.length - MOST_NAMED)} more` : "";
  return `${command} ${names.slice(0, MOST_NAMED).join(", ")}${more}`;
}

/** The values of its `--set`, or "". */
export const paramsText = ({ params = {} }) =>
  Object.entries(params)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");

export const triggerText = (run) => TRIGGERS[run.triggered_by] ?? run.triggered_by;

export const stepsText = (run) => `${count(run.steps_executed ?? 0)} ran, ${count(run.steps_cached ?? 0)} cached`;

export const isLive = (run) => run.status === "running" || run.status === "pending";
