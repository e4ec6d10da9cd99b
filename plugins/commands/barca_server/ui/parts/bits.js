// Small pieces that several pages share.
import { h, patch } from "../lib/dom.js";
import { count, dateTime, epoch, relative } from "../lib/format.js";
import { project } from "../lib/project.js";
import { href, onQuery, param, setParams } from "../lib/route.js";
import { RUN_STATES, STATES, stateOf } from "../lib/states.js";
import { icon } from "./icons.js";

export const badge = (state) => h("span.badge", { "data-state": state }, icon(STATES[state][1]), STATES[state][0]);

export const mark = (state) => h("span.mark", { "data-state": state, title: STATES[state][0] }, icon(STATES[state][1]));

export function runBadge(status) {
  const [label, picture, state] = RUN_STATES[status] ?? [status, "question", "unknown"];
  return h("span.badge", { "data-state": state }, icon(picture), label);
}

/** A node that has since been removed is only named. */
export function nodeLink(id) {
  const node = project.nodes.get(id);
  if (!node) return h("span.node-link", h("span", id));
  return h("a.node-link", { href: href("nodes", id), title: id }, mark(stateOf(node)), h("span", node.name));
}

export const runLink = (id) => h("a.mono", { href: href("runs", id) }, id);

export function when(time) {
  if (!time) return "–";
  const seconds = epoch(time);
  return h("time", { "data-at": seconds, title: dateTime(seconds) }, relative(seconds));
}

setInterval(() => {
  for (const element of document.querySelectorAll("time[data-at]")) {
    const text = relative(Number(element.dataset.at));
    if (element.textContent !== text) element.textContent = text;
  }
}, 1000);

/** One bar, split among pairs of a state and a number. */
export const meter = (counts) =>
  h(
    ".meter",
    counts.map(([state, number]) => number > 0 && h("i", { "data-state": state, style: { flexGrow: number } })),
  );

/** A toggle for each pair of a state and a number. The chosen one stays, even with nothing left in it. */
export function stateChips(counts, chosen, choose) {
  const absent = Object.hasOwn(STATES, chosen) && !counts.some(([state]) => state === chosen);
  return [...counts, ...(absent ? [[chosen, 0]] : [])].map(([state, number]) =>
    h(
      "button.chip",
      {
        key: state,
        "data-state": state,
        "aria-pressed": state === chosen,
        onclick: () => choose(state === chosen ? "" : state),
      },
      [icon(STATES[state][1]), h("b", count(number)), " ", STATES[state][0].toLowerCase()],
    ),
  );
}

/** One choice among pairs of a value and a label. */
export function segments(name, choices, chosen, choose) {
  const button = ([value, label]) =>
    h("button", { "aria-pressed": value === chosen, onclick: () => choose(value) }, label);
  return h(".segments", { role: "group", "aria-label": name }, choices.map(button));
}

/** A box whose text is this parameter of the address, after Back too. Typing also applies `others`. */
export function filterBox(signal, label, name, others = {}) {
  const oninput = () => setParams({ [name]: input.value, ...others });
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", oninput });
  const follow = () => input.value === param(name) || (input.value = param(name));
  onQuery(signal, follow);
  follow();
  return h("label.filter", icon("search"), input);
}

/** The first `most` items as `draw` makes them, and a button for the rest, which are only built on demand. */
export function firstOf(items, most, draw) {
  const showRest = ({ currentTarget: button }) => patch(button.parentNode, items.map(draw));
  const more = h("button.button.more", { onclick: showRest }, `Show ${count(items.length - most)} more`);
  return [items.slice(0, most).map(draw), items.length > most && more];
}

export const iconButton = (picture, label, onclick) =>
  h("button.button.bare", { title: label, "aria-label": label, onclick }, icon(picture));

export const card = (title, ...body) => h("section.card", h("header", title), body);

/** Pairs of a name and a value. Those with no value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );

export const figures = (pairs) =>
  h(
    "dl.figures",
    pairs.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

export const table = (titles, rows) =>
  h(
    ".scroll",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          titles.map((title) => h("th", title)),
        ),
      ),
      h("tbody", rows),
    ),
  );

/** A click anywhere in the row follows the link, which one of its cells also has for the keyboard. */
export function linkRow(address, cells) {
  const onclick = (event) => event.target.closest("a, button") || String(getSelection()) || location.assign(address);
  return h(
    "tr.link-row",
    { onclick, key: address },
    cells.map((cell) => h("td", cell)),
  );
}
