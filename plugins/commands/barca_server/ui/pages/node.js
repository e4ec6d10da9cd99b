// One node: where it stands and why, its result, keys, source and past runs.
import { h, refill } from "../lib/dom.js";
import { findNode, onProject, project, withKin } from "../lib/project.js";
import { href, onQuery, param } from "../lib/route.js";
import { failedChecks, hasFailed, stateOf, tally } from "../lib/states.js";
import { checksTab } from "../node/checks.js";
import { durationsTab } from "../node/durations.js";
import { partitionsTab } from "../node/partitions.js";
import { previewCard } from "../node/preview.js";
import { sourceTab } from "../node/source.js";
import { nodeFacts, verdict } from "../node/summary.js";
import { versionsTab } from "../node/versions.js";
import { whyCards } from "../node/why.js";
import { nodeActions } from "../parts/actions.js";
import { badge, card } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { empty } from "../parts/notes.js";
import { keyed, withNodes } from "../parts/waiting.js";
import { lastFailure } from "../run/failure.js";

// Some are only for the nodes that pass a test.
const TABS = [
  ["", "Overview", overviewTab],
  ["partitions", "Partitions", partitionsTab, (node) => node.dimensions.length],
  ["checks", "Checks", checksTab, (node) => node.checks.length],
  ["versions", "Versions", versionsTab, (node) => node.kind === "asset" && !node.tag_of?.length],
  ["source", "Source", sourceTab],
  ["runs", "Runs", durationsTab],
];
// All that there is of a node which a mistake in a file keeps out of the graph.
const UNREAD = ["", "Overview", aboutCard];

export const nodePage = ({ id: name, signal }) =>
  withNodes(signal, (own) => {
    const [element, update] = keyed(own, () => [findNode(name)?.id, findNode(name)?.unread].join());
    onProject(own, () => update((inner) => (findNode(name) ? nodeView(inner, findNode(name).id) : missing(name))));
    return element;
  });

const missing = (name) =>
  empty("search", `There is no node ${name}`, "It may have been renamed, or its file may have a mistake.", [
    h("a", { href: href("nodes") }, "See all nodes"),
  ]);

function nodeView(signal, id) {
  const { unread } = project.nodes.get(id);
  const tabs = () => (unread ? [UNREAD] : TABS.filter(([, , , test]) => !test || test(project.nodes.get(id))));
  const current = () => tabs().find(([tab]) => tab === param("tab")) ?? tabs()[0];
  const [top, strip] = [h(".slot"), h("nav.tabs")];
  const [body, update] = keyed(signal, current);

  function draw() {
    const node = project.nodes.get(id);
    refill(top, [node, stateOf(node), failedChecks(node), project.readOnly], () => heading(node));
    const link = ([tab, title]) =>
      h("a", { href: href("nodes", id, { tab }), "aria-current": tab === current()[0] }, title);
    refill(strip, [current()[0], tabs().length], () => tabs().map(link));
    update((own) => current()[2](own, id));
  }

  onProject(signal, draw);
  onQuery(signal, draw);
  return h(".page", top, strip, body);
}

const heading = (node) =>
  h(".heading", [
    h("div", [
      h(
        ".crumbs",
        h("a", { href: href("nodes") }, "Nodes"),
        "/",
        h("a", { href: href("nodes", "", { q: node.file }) }, node.file),
      ),
      h("h1", icon(node.kind), node.name, h("span.tag", node.kind)),
      node.description && h("p.muted", node.description),
      h(".verdict", badge(stateOf(node)), verdict(node)),
    ]),
    h(".buttons", [
      h("a.button", { href: href("graph", "", { focus: node.id, node: node.id }) }, icon("focus"), "Lineage"),
      nodeActions(node),
    ]),
  ]);

function aboutCard(signal, id) {
  const about = h(".slot");
  onProject(signal, () => {
    const node = project.nodes.get(id);
    refill(about, [node, tally(withKin([node]))], () => card(h("h2", "About"), nodeFacts(node)));
  });
  return about;
}

function overviewTab(signal, id) {
  const node = () => project.nodes.get(id);
  const failed = () => [node(), ...failedChecks(node())].filter(hasFailed).map((each) => each.id);
  const [failures, updateFailures] = keyed(signal, () => failed().join());
  onProject(signal, () => updateFailures((own) => failed().map((each) => lastFailure(own, each))));
  const preview = node().kind !== "check" && previewCard(signal, id);
  return h(".columns", h(".stack", failures, whyCards(signal, id, preview)), aboutCard(signal, id));
}
