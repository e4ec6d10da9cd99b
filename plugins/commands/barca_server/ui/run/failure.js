// A step that failed, with its traceback.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { project } from "../lib/project.js";
import { href } from "../lib/route.js";
import { runLink } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { traceback } from "../parts/notes.js";
import { fetched } from "../parts/waiting.js";
import { shortName } from "./words.js";

export function failureCard({ id, label, error, traceback: text, run_id: run, code_changed: old }, open) {
  const address = href("nodes", id, label ? { tab: "partitions", key: label } : {});
  const step = h("a.step", { href: address }, shortName(id), label && `[${label}]`);
  const { checked, blocking } = project.nodes.get(id) ?? {};
  const asset = checked && h("a", { href: href("nodes", checked, { tab: "checks" }) }, project.nodes.get(checked).name);
  const state = isWarning(id) ? "warned" : "failed";
  const effect = blocking
    ? `It stops the consumers and sinks of ${label ? "this key" : "that asset"}.`
    : "It only warns.";
  return h("details.card.failure", { key: `${id}[${label}]`, "data-state": state, open }, [
    h("summary", [
      icon(checked ? "check_failed" : "cross"),
      step,
      h("span.clip", old && "Before its code changed: ", error),
      run && runLink(run),
    ]),
    checked && h("p.padded", "A check of ", asset, `. ${effect}`),
    traceback(text ?? error),
  ]);
}

/** Whether it is a check whose failure stops nothing. */
export const isWarning = (id) => project.nodes.get(id)?.blocking === false;

/** Of a node, or of one of its keys. */
export const lastFailure = (signal, node, key) =>
  fetched(
    signal,
    () => get("ui/api/failure", { node, key }),
    (step) => step && failureCard(step, !step.code_changed),
  );
