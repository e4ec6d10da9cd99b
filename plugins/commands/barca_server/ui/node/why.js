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

const withWhy = (signal, id, render) => fetched(signal, () => get("ui/api/why", { node: id }), render, nowAndThen);

export const whyCards = (signal, id, between) =>
  withWhy(signal, id, (why) => [causesCard(why), between, covers(why.covers)]);

/** Only the first few causes, for a narrow panel. */
export const briefWhy = (signal, id) => withWhy(signal, id, (why) => causesOf(why).slice(0, 3).map(cause));

// The links that only wait for another say nothing of what changed, and a pinned one makes nothing run.
const causesOf = ({ chain, state }) =>
  chain
    .filter((link) => link.changes.length || (link.needed_by && link.reason !== "upstream_stale"))
    .filter((link) => link.state !== "cached" || state === "cached");

function causesCard(why) {
  const links = causesOf(why);
  const title = why.state === "cached" ? "What a pinned result is missing" : "Why it would run";
  const more = links.length > MOST && h("footer", `and ${plural(links.length - MOST, "more node")}`);
  return links.length > 0 && card(h("h2", title), links.slice(0, MOST).map(cause), more);
}

function cause({ id, needed_by: below, detail, changes }) {
  const repeated = detail === changes.map((change) => change.summary).join(", ");
  return h(".cause", [
    below && h(".cause-node", nodeLink(id), h("span.muted", repeated ? "runs changed code" : prose(detail))),
    changes.map((change) => h(".change", h("h3.mono", change.summary), change.diff && diff(change.diff))),
  ]);
}

function covers({ code, packages, variables, files, files_total: total }) {
  const some = (items, all = items.length) =>
    all > 0 && [
      items.slice(0, MOST).map((item) => h("code.pill", item)),
      all > MOST && ` and ${count(all - MOST)} more`,
    ];
  return card(h("h2", "It runs again when an input changes, or any of these"), [
    facts([
      ["Code", some(code)],
      [
        "Files",
        some(
          files.map((file) => file.path),
          total,
        ),
      ],
      ["Variables", some(variables)],
      ["Versions", some(packages.map(({ name, version }) => `${name} ${version}`))],
    ]),
  ]);
}
