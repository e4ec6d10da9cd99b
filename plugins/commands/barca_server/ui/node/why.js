// Why a node would run, with the diff, and all that its hash covers.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { nowAndThen } from "../lib/live.js";
import { project } from "../lib/project.js";
import { card, facts, firstOf, nodeLink } from "../parts/bits.js";
import { diff } from "../parts/code.js";
import { prose } from "../parts/notes.js";
import { fetched } from "../parts/waiting.js";

const MOST = 20;
const LONGEST_VALUE = 60;

function shown(value) {
  const text = JSON.stringify(value);
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}

const withWhy = (signal, id, render) => fetched(signal, () => get("ui/api/why", { node: id }), render, nowAndThen);

export const whyCards = (signal, id, between) =>
  withWhy(signal, id, (why) => [causesCard(why), between, covers(why, why.covers)]);

/** For a narrow panel. */
export const briefWhy = (signal, id) => withWhy(signal, id, (why) => h("div", firstOf(causesOf(why), 3, cause)));

/** Each link with what it adds: an edit that several nodes reach is shown once, and under the first. */
function causesOf({ chain, state, detail }) {
  const seen = new Set();
  const isNew = ({ summary, diff }) => !seen.has(summary + diff) && seen.add(summary + diff);
  const causes = [];
  // A pinned link makes nothing run.
  for (const link of chain.filter((link) => link.state !== "cached" || state === "cached")) {
    const edits = new Set(link.changes.map((change) => change.summary));
    const others = link.reasons.filter((reason) => !edits.has(reason));
    const cause = { ...link, edited: edits.size > 0, changes: link.changes.filter(isNew), others };
    // The links that only wait for another say nothing of what changed.
    const adds = link.needed_by ? link.reason !== "upstream_stale" : others.some((reason) => !detail.includes(reason));
    if (cause.edited || (adds && (link.needed_by || link.reasons.length > 1))) causes.push(cause);
  }
  return causes;
}

function causesCard(why) {
  const links = causesOf(why);
  const title = why.state === "cached" ? "What a pinned result is missing" : "Why it would run";
  return links.length > 0 && card(h("h2", title), h("div", firstOf(links, MOST, cause)));
}

function cause({ id, needed_by: below, detail, edited, changes, others }) {
  const summary = edited ? `runs ${changes.length ? "" : "the same "}changed code` : !others.length && prose(detail);
  return h(".cause", [
    below && h(".cause-node", nodeLink(id), h("span.muted", summary)),
    others.length > 0 &&
      h(
        "ul.reasons",
        firstOf(others, MOST, (reason) => h("li", reason)),
      ),
    changes.map((change) => h(".change", h("h3.mono", change.summary), change.diff && diff(change.diff, change.name))),
  ]);
}

function coversTitle({ id, kind }) {
  if (kind === "check") return "A pass holds until an input changes, or any of these";
  if (kind !== "asset") return "It runs each time that it is needed, and depends on these";
  const { freshness, max_age: age } = project.nodes.get(id) ?? {};
  const aged = age ? `once its result is ${duration(age)} old, or ` : "";
  return freshness === "manual"
    ? "Only Refresh replaces its pinned result, which falls behind when an input changes, or any of these"
    : `It runs again ${aged}when an input changes, or any of these`;
}

function covers(why, { code, packages, variables, params, files, files_total: total }) {
  const some = (items) =>
    items.length > 0 &&
    h(
      "span",
      firstOf(items, MOST, (item) => h("code.pill", item)),
    );
  // A service is never checked, so it makes nothing run again.
  const checked = files.filter((file) => file.kind !== "service");
  const unlisted = total > files.length && ` and ${count(total - files.length)} that are not listed`;
  return card(h("h2", coversTitle(why)), [
    facts([
      ["Code", some(code)],
      ["Reads", checked.length > 0 && [some(checked.map((file) => file.path)), unlisted]],
      ["Parameters", some(Object.entries(params).map(([name, value]) => `${name} = ${shown(value)}`))],
      ["Variables", some(variables)],
      ["Versions", some(packages.map(({ name, version }) => `${name} ${version}`))],
    ]),
  ]);
}
