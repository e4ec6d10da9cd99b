// Parts of a page that wait for data, and say so when there is none.
import { fill, h, patch } from "../lib/dom.js";
import { follow } from "../lib/live.js";
import { onProject, project } from "../lib/project.js";
import { code } from "./code.js";
import { empty, errorNote, loading } from "./notes.js";

const FIRST_ASSET = 'from barca import asset\n\n\n@asset\ndef greeting() -> str:\n    return "hello"';

/** Shows `build(signal)` for as long as `key()` is the same. The signal ends what it started. */
export function keyed(signal, key) {
  const element = h(".slot");
  let [shown, own] = [undefined, new AbortController()];
  signal.addEventListener("abort", () => own.abort());
  const update = (build) => {
    if (shown === key()) return;
    own.abort();
    [shown, own] = [key(), new AbortController()];
    fill(element, build(own.signal));
  };
  return [element, update];
}

/** Shows `build(signal)` once the project has loaded, if it has any nodes. It starts afresh if the buttons change. */
export function withNodes(signal, build) {
  const [element, update] = keyed(signal, () =>
    project.loaded
      ? [project.nodes.size > 0 || project.problems.length, project.readOnly].join()
      : project.error.message,
  );
  fill(element, loading());
  onProject(signal, () =>
    update((own) =>
      !project.loaded ? h(".page", errorNote(project.error)) : project.nodes.size ? build(own) : noNodes(),
    ),
  );
  return element;
}

/** Shows `render` of what `load` fetches, and keeps it current. */
export function fetched(signal, load, render, again) {
  const element = h(".slot", loading());
  const [show, fail] = [render, errorNote].map((draw) => (value) => patch(element, draw(value)));
  follow(signal, { load, show, fail, again });
  return element;
}

const noNodes = () =>
  project.problems.length
    ? empty("alert", "No node could be read", "Correct the mistakes above. This page follows as you save.")
    : empty(
        "asset",
        "No assets yet",
        "Save this as `pipeline.py` in the project, and it appears here.",
        code(FIRST_ASSET),
      );
