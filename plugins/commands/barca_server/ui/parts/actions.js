// The buttons that start and cancel runs. A read-only server shows none.
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { beatNow } from "../lib/live.js";
import { project } from "../lib/project.js";
import { href } from "../lib/route.js";
import { confirmed } from "./dialog.js";
import { icon } from "./icons.js";
import { errorNote, toast } from "./notes.js";

/** With `partition`, a text as for `--partition`, they act on that key alone. */
export function nodeActions(node, partition) {
  const request = {
    command: node.kind === "task" ? "run" : "get",
    targets: [node.id],
    ...(partition && { partition }),
  };
  const suffix = partition ? " key" : "";
  const refresh = async () => {
    const pinned = node.freshness === "manual" ? " This replaces its pinned result." : "";
    const effect = `It runs again even if it is cached, and all that reads it becomes stale.${pinned}`;
    const subject = partition ? `this key of ${node.name}` : node.name;
    if (await confirmed(`Refresh ${subject}?`, effect, "Refresh")) await start({ ...request, refresh: [node.id] });
  };
  return [
    node.kind === "asset" && action("button", "refresh", `Refresh${suffix}`, refresh),
    startButton(`${node.kind === "task" ? "Run" : "Get"}${suffix}`, request),
  ];
}

export const startButton = (label, request, look = "button.primary") =>
  action(look, "play", label, () => start(request));

export const getAllButton = () => project.nodes.size > 0 && startButton("Get all", { command: "get", targets: [] });

export const cancelButton = (id) =>
  action("button.danger", "stop", "Cancel", async () => {
    await send("DELETE", `runs/${encodeURIComponent(id)}`);
    toast("Cancelling the run. Steps that finished stay cached.");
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
