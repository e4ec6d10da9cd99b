// The panel beside the graph, about the selected box.
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { findDrawn } from "../lib/project.js";
import { href, param, setParams } from "../lib/route.js";
import { stateOf, tally } from "../lib/states.js";
import { nodeFacts, nodeList, verdict } from "../node/summary.js";
import { briefWhy } from "../node/why.js";
import { nodeActions } from "../parts/actions.js";
import { badge, iconButton, meter } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { isFold } from "./folding.js";

export function panelContent(signal, box, open) {
  const close = iconButton("close", "Close", () => setParams({ node: "" }));
  const about = isFold(box) ? aboutFold(box, open) : aboutNode(signal, box);
  const page = !isFold(box) && h("a", { href: href("nodes", box.id) }, "Open page");
  return [h("header", icon(box.kind), h("h2", box.name), page, close), about];
}

const aboutFold = (box, open) => [
  h("p.muted", box.description || (box.kind === "file" && box.id)),
  meter(tally(box.nodes)),
  h(".buttons", h("button.button", { onclick: () => open(box) }, icon("fit"), "Unfold")),
  h("h3", plural(box.nodes.length, "node")),
  nodeList(box.nodes.map((node) => node.id)),
];

function aboutNode(signal, node) {
  const focus = () => setParams({ focus: node.id, depth: "", fold: "", open: "" }, { remember: true });
  return [
    node.description && h("p.muted", node.description),
    h(".verdict", badge(stateOf(node)), verdict(node)),
    h(".buttons", [
      nodeActions(node).reverse(),
      findDrawn(param("focus"))?.id !== node.id && h("button.button", { onclick: focus }, icon("focus"), "Lineage"),
    ]),
    (["stale", "partial"].includes(node.cache.state) || node.cache.behind) && briefWhy(signal, node.id),
    nodeFacts(node),
  ];
}
