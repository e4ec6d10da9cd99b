// The panel beside the graph, about the selected box.
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { href, param, setParams } from "../lib/route.js";
import { stateOf, tally } from "../lib/states.js";
import { nodeFacts, nodeList, verdict } from "../node/summary.js";
import { nodeActions } from "../parts/actions.js";
import { badge, iconButton, meter } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { isFold } from "./folding.js";

export function panelContent(box, open) {
  const close = iconButton("close", "Close", () => setParams({ node: "" }));
  return [h("header", icon(box.kind), h("h2", box.name), close), isFold(box) ? aboutFold(box, open) : aboutNode(box)];
}

const aboutFold = (box, open) => [
  h("p.muted", box.description || (box.kind === "file" && box.id)),
  meter(tally(box.nodes)),
  h(".buttons", h("button.button", { onclick: () => open(box) }, icon("fit"), "Unfold")),
  h("h3", plural(box.nodes.length, "node")),
  nodeList(box.nodes.map((node) => node.id)),
];

function aboutNode(node) {
  const focus = () => setParams({ focus: node.id, depth: "", fold: "", open: "" }, { remember: true });
  return [
    node.description && h("p.muted", node.description),
    h(".verdict", badge(stateOf(node)), verdict(node)),
    h(".buttons", [
      nodeActions(node).reverse(),
      param("focus") !== node.id && h("button.button", { onclick: focus }, icon("focus"), "Lineage"),
    ]),
    nodeFacts(node),
    h("a.button", { href: href("nodes", node.id) }, "Open its page"),
  ];
}
