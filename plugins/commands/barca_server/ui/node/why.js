// Why a node would run, with the diff, and all that its hash covers.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { nowAndThen } from "../lib/live.js";
import { card, facts, nodeLink } from "../parts/bits.js";
import { diff } from "../parts/code.js";
import { prose } from "../parts/notes.js";
import { fetched } from "../parts/waiting.js";

const MOST = 20;

export const whyCards = (signal, id, between) =>
  fetched(signal, () => get("ui/api/why", { node: id }), (why) => [causes(why), between, covers(why.covers)], nowAndThen);

function causes({ chain, state }) {
  // The links that only wait for another say nothing of what changed.
  const links = chain.filter((link, place) => (place ? link.reason !== "upstream_stale" : link.changes.length));
  const title = state === "cached" ? "What changed since it was pinned" : "What changed";
  const more = links.length > MOST && h("footer", `and ${plural(links.length - MOST, "more node")}`);
  return links.length > 0 && card(h("h2", title), links.slice(0, MOST).map(cause), more);
}

const cause = (link) =>
  h(".cause", [
    link.needed_by && h(".cause-node", nodeLink(link.id), h("span.muted", prose(link.detail))),
    link.changes.map((change) => h(".change", h("h3.mono", change.summary), change.diff && diff(change.diff))),
  ]);

function covers({ code, packages, variables, files, files_total: total }) {
  const some = (items, all = items.length) =>
    all > 0 && [items.slice(0, MOST).map((item) => h("code.pill", item)), all > MOST && ` and ${count(all - MOST)} more`];
  return card(h("h2", "It runs again when an input changes, or any of these"), [
    facts([
      ["Code", some(code)],
      ["Files", some(files.map((file) => file.path), total)],
      ["Variables", some(variables)],
      ["Versions", some(packages.map(({ name, version }) => `${name} ${version}`))],
    ]),
  ]);
}
