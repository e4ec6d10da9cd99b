// The graph, coloured by state.
import { cardWidth } from "../graph/card.js";
import { folded, isFold, lineage, naturalFold } from "../graph/folding.js";
import { layout } from "../graph/layout.js";
import { panelContent } from "../graph/panel.js";
import { graphStage } from "../graph/stage.js";
import { h, refill } from "../lib/dom.js";
import { findDrawn, onProject, project, withKin } from "../lib/project.js";
import { href, onQuery, param, route, setParams } from "../lib/route.js";
import { tally } from "../lib/states.js";
import { getAllButton } from "../parts/actions.js";
import { iconButton, segments, stateChips } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { keyed, withNodes } from "../parts/waiting.js";

const DEPTHS = [
  ["1", "1"],
  ["2", "2"],
  ["3", "3"],
  ["", "All"],
];

export const graphPage = ({ signal }) => withNodes(signal, graphView);

function graphView(signal) {
  let [drawnFor, laidFor, laid] = [null, null, null];
  const stage = graphStage(signal, { select: (box) => setParams({ node: box?.id }), open });
  let about = null;
  const [content, updatePanel] = keyed(signal, () => JSON.stringify(about));
  const [chips, controls, panel] = [h(".chips"), h(".controls"), h("aside.panel", { hidden: true }, content)];

  function draw() {
    const focus = findDrawn(param("focus"));
    const nodes = focus
      ? lineage(project.nodes, focus.id, Number(param("depth")) || Infinity)
      : [...project.drawn.values()];
    const fold = param("fold") || naturalFold(nodes, project.groups);
    const opened = route().query.getAll("open");
    const { boxes, edges, places } = folded(nodes, project.groups, fold, new Set([...opened, focus?.id]));
    for (const box of boxes) {
      const states = tally(box.nodes).map(([state]) => state);
      Object.assign(box, { state: states[0], dimmed: param("state") !== "" && !states.includes(param("state")) });
    }
    const structure = JSON.stringify([boxes.map((box) => box.name), edges]);
    if (structure !== laidFor) [laidFor, laid] = [structure, layout(boxes.map(cardWidth), edges)];

    const place = places.get(findDrawn(param("node"))?.id) ?? boxes.findIndex((box) => box.id === param("node"));
    panel.hidden = place < 0;
    about = place >= 0 && [boxes[place], project.readOnly, focus?.id, tally(withKin(boxes[place].nodes))];
    updatePanel((own) => place >= 0 && panelContent(own, boxes[place], open));
    const counts = tally(nodes);
    refill(chips, [counts, param("state")], () => stateChips(counts, param("state"), (state) => setParams({ state })));
    const view = [focus?.id, param("depth"), fold, opened];
    refill(controls, [view, project.readOnly, project.groups.length], () => viewControls(focus, fold, opened));

    // An edit to the project keeps the user's place. Only asking for another view moves it.
    stage.show({ boxes, edges, ...laid }, place, drawnFor !== JSON.stringify(view));
    drawnFor = JSON.stringify(view);
  }

  // The stage must be on the page, and so have a size, before the graph can be fitted to it.
  queueMicrotask(() => onProject(signal, draw));
  onQuery(signal, draw);
  const escape = (event) => event.key === "Escape" && !document.querySelector("dialog") && setParams({ node: "" });
  addEventListener("keydown", escape, { signal });
  return h(".graph", h(".toolbar", chips, controls), h(".graph-body", stage.element, panel));
}

function open(box) {
  if (!isFold(box)) return location.assign(href("nodes", box.id));
  setParams({ open: [...route().query.getAll("open"), box.id], node: box.nodes.at(-1).id }, { remember: true });
}

function viewControls(focus, fold, opened) {
  const change = (changes) => setParams({ open: "", ...changes }, { remember: true });
  const folds = [["none", "None"], ["file", "File"], ...(project.groups.length ? [["group", "Group"]] : [])];
  return [
    focus && [
      h("span.focus", icon("focus"), h("b", focus.name), [
        iconButton("close", "Show the whole graph", () => change({ focus: "", depth: "", fold: "" })),
      ]),
      h("span.muted", "Depth"),
      segments("Depth", DEPTHS, param("depth"), (depth) => change({ depth })),
    ],
    opened.length > 0 && h("button.button", { onclick: () => change({}) }, "Fold again"),
    h("span.muted", "Fold"),
    segments("Fold", folds, fold, (by) => change({ fold: by })),
    getAllButton(),
  ];
}
