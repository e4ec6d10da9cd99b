// The buttons that start and cancel runs. A read-only server shows none.
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { beatNow } from "../lib/live.js";
import { project } from "../lib/project.js";
import { href } from "../lib/route.js";
import { isBlocked } from "../lib/states.js";
import { askedLines, confirmed } from "./dialog.js";
import { icon } from "./icons.js";
import { errorNote, toast } from "./notes.js";

let lastParams = [];

/** With `partition`, a text as for `--partition`, they act on that `part` alone. */
export function nodeActions(node, partition, part = "key") {
  if (isBlocked(node)) return [];
  const request = {
    command: node.kind === "task" ? "run" : "get",
    targets: [node.id],
    ...(partition && { partition }),
  };
  const suffix = partition ? ` ${part}` : "";
  const refresh = async () => {
    const pinned = node.freshness === "manual" ? " This replaces its pinned result." : "";
    const effect = `It runs again even if it is cached, and all that reads it becomes stale.${pinned}`;
    const subject = partition ? `this ${part} of ${node.name}` : node.name;
    if (await confirmed(`Refresh ${subject}?`, effect, "Refresh")) await start({ ...request, refresh: [node.id] });
  };
  const withParams = async () => {
    const hint = "One NAME=VALUE on each line, as for --set. They hold for this run only.";
    const params = await askedLines(`Run ${node.name} with parameters`, hint, "Start", lastParams);
    if (!params) return;
    lastParams = params;
    await start({ ...request, params });
  };
  return [
    !partition && action("button", "play", "Parameters", withParams),
    node.kind === "asset" && action("button", "refresh", `Refresh${suffix}`, refresh),
    startButton(`${["task", "check"].includes(node.kind) ? "Run" : "Get"}${suffix}`, request),
  ];
}

export const startButton = (label, request, look = "button.primary") =>
  action(look, "play", label, () => start(request));

export const getAllButton = () =>
  action("button.primary", "play", "Get all", async () => {
    const targets = project.problems.length ? runnableEnds() : [];
    if (project.problems.length && !targets.length) toast("Every asset is blocked. Correct the mistakes above.");
    else await start({ command: "get", targets });
  });

/** A `get` with no target needs every file. These assets need no mistaken one, and between them need all that don't. */
function runnableEnds() {
  const blocked = new Set([...project.nodes.values()].filter(isBlocked).map((node) => node.id));
  for (const id of blocked) for (const below of project.nodes.get(id).consumers) blocked.add(below);
  const runnable = (node) => node.kind === "asset" && !blocked.has(node.id);
  const needsInputs = (node) => runnable(node) && node.freshness !== "manual";
  return [...project.nodes.values()]
    .filter((node) => runnable(node) && !node.consumers.some((id) => needsInputs(project.nodes.get(id))))
    .map((node) => node.id);
}

/** For a run that is `stopping` already, it kills the steps. */
export const cancelButton = (id, stopping) =>
  action("button.danger", "stop", stopping ? "Kill steps" : "Cancel", async () => {
    await send("DELETE", `runs/${encodeURIComponent(id)}`);
    if (!stopping) toast("Cancelling the run. Steps that finished stay cached.");
  });

async function start(request) {
  const { run_id: id } = await send("POST", "runs", request);
  toast("Run started.", h("a", { href: href("runs", id) }, "View run"));
}

function action(look, picture, label, act) {
  async function onclick({ currentTarget: button, detail: clicks }) {
    if (clicks > 1) return;
    button.disabled = true;
    try {
      await act();
      beatNow();
    } catch (error) {
      toast(errorNote(error));
    } finally {
      button.disabled = false;
    }
  }
  return !project.readOnly && h(`button.${look}`, { onclick }, icon(picture), label);
}
