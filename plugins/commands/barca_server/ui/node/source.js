// A node's source, and that of the definitions it reaches.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { project } from "../lib/project.js";
import { card, firstOf } from "../parts/bits.js";
import { code } from "../parts/code.js";
import { fetched } from "../parts/waiting.js";

const MOST = 50;

export const sourceTab = (signal, id) =>
  fetched(
    signal,
    () => get("ui/api/source", { node: id }),
    (source) => render(source, project.nodes.get(id)),
  );

function render({ file, line, text, helpers }, node) {
  const effect = node?.freshness === "manual" ? "leaves the pinned result behind" : "makes the result stale";
  const note = node?.kind === "asset" && h("span.muted.end", `An edit to any of it ${effect}`);
  const helper = ({ name, text }) => h(".change", h("h3.mono", name), code(text, name));
  return [
    card(h("h2.mono", file), code(text, file, line)),
    helpers.length > 0 && card([h("h2", "Code that it reaches"), note], h(".cause", firstOf(helpers, MOST, helper))),
  ];
}
