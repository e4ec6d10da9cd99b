// Every node, as a table to filter.
import { h, patch, refill } from "../lib/dom.js";
import { count, plural, shapeText } from "../lib/format.js";
import { matching } from "../lib/matching.js";
import { onProject, project } from "../lib/project.js";
import { href, onQuery, param, setParams } from "../lib/route.js";
import { stateOf, tally } from "../lib/states.js";
import { reasonOf } from "../node/summary.js";
import { getAllButton } from "../parts/actions.js";
import { badge, filterBox, linkRow, stateChips, table, when } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { empty } from "../parts/notes.js";
import { withNodes } from "../parts/waiting.js";

const PAGE = 100;

export const nodesPage = ({ signal }) => withNodes(signal, nodesView);

function nodesView(signal) {
  let most = PAGE;
  const [chips, list] = [h(".chips"), h("section.card")];

  function draw() {
    const named = matching((param("q") ? project.nodes : project.drawn).values(), param("q"));
    const counts = tally(named);
    refill(chips, [counts, param("state")], () => stateChips(counts, param("state"), (state) => setParams({ state })));
    const nodes = named.filter((node) => ["", stateOf(node)].includes(param("state")));
    const more = h("button.button", { onclick: () => draw((most += 5 * PAGE)) }, "Show more");
    patch(list, [
      nodes.length
        ? table(["Name", "State", "Why", "Result", "Last run", "File"], nodes.slice(0, most).map(row))
        : none(),
      nodes.length > most && h("footer", `${count(most)} of ${plural(nodes.length, "node")}`, more),
    ]);
  }

  onProject(signal, draw);
  onQuery(signal, draw);
  return h(".page", [
    h(".heading", h("h1", "Nodes"), h(".buttons", getAllButton())),
    h(".filters", filterBox(signal, "Filter by name, file or tag", "q"), chips),
    list,
  ]);
}

const none = () => empty("search", "No node matches", "Try fewer words, or another state.");

function row(node) {
  const address = href("nodes", node.id);
  const state = stateOf(node);
  const reason = ["running", "cached", "passed", "never_run", "always_runs"].includes(state) ? "" : reasonOf(node);
  return linkRow(address, [
    h("a.node-link", { href: address, title: `${node.kind} ${node.id}` }, icon(node.kind), h("span", node.name)),
    badge(state),
    h("span.clip.muted", { title: reason }, reason),
    node.keys ? plural(node.keys.total, "key") : node.shape && shapeText(node.shape),
    when(node.last?.created_at),
    h("span.clip.mono.muted", { title: node.file }, node.file),
  ]);
}
