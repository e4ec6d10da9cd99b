// A step that failed, with its traceback.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { runLink } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { traceback } from "../parts/notes.js";
import { fetched } from "../parts/waiting.js";
import { shortName } from "./words.js";

export function failureCard({ id, label, error, traceback: text, run_id: run, code_changed: old }, open) {
  const address = href("nodes", id, label ? { tab: "partitions", key: label } : {});
  const step = h("a.step", { href: address }, shortName(id), label && `[${label}]`);
  return h("details.card.failure", { key: `${id}[${label}]`, "data-state": "failed", open }, [
    h("summary", icon("cross"), step, h("span.clip", old && "Before its code changed: ", error), run && runLink(run)),
    traceback(text ?? error),
  ]);
}

/** Of a node, or of one of its keys. */
export const lastFailure = (signal, node, key) =>
  fetched(
    signal,
    () => get("ui/api/failure", { node, key }),
    (step) => step && failureCard(step, !step.code_changed),
  );
