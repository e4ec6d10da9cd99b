// A node's source, and that of the definitions it reaches.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { card } from "../parts/bits.js";
import { code } from "../parts/code.js";
import { fetched } from "../parts/waiting.js";

export const sourceTab = (signal, id) => fetched(signal, () => get("ui/api/source", { node: id }), render);

const render = ({ file, line, text, helpers, helpers_total: total }) => [
  card(h("h2.mono", file), code(text, line)),
  total > 0 &&
    card(
      [h("h2", "Code that it reaches"), h("span.muted.end", "An edit to any of it makes the result stale")],
      [
        h(
          ".cause",
          helpers.map((helper) => h(".change", h("h3.mono", helper.name), code(helper.text))),
        ),
        total > helpers.length && h("footer", `and ${plural(total - helpers.length, "more definition")}`),
      ],
    ),
];
