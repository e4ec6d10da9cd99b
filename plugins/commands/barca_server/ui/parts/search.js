// Jumps to any node, page or run from the keyboard.
import { fill, h, isTyping } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { matching } from "../lib/matching.js";
import { project } from "../lib/project.js";
import { href, route, setParams } from "../lib/route.js";
import { stateOf } from "../lib/states.js";
import { mark } from "./bits.js";
import { openDialog } from "./dialog.js";
import { icon } from "./icons.js";

export const SECTIONS = [
  ["graph", "Graph", "graph"],
  ["nodes", "Nodes", "list"],
  ["runs", "Runs", "play"],
  ["schedules", "Schedules", "calendar"],
];
const PAGE = 40;

addEventListener("keydown", (event) => {
  const asked = event.metaKey || event.ctrlKey ? event.key === "k" : event.key === "/" && !isTyping(event);
  if (!asked || document.querySelector("dialog")) return;
  event.preventDefault();
  openSearch();
});

export function openSearch() {
  let [found, chosen, most] = [[], 0, PAGE];
  const list = h(".results", { role: "listbox", id: "results" });
  const input = h("input", {
    role: "combobox",
    placeholder: "Search nodes, files and tags",
    oninput: () => search(PAGE, 0),
    onkeydown,
  });
  Object.assign(input, { ariaLabel: "Search", ariaExpanded: "true", spellcheck: false });
  input.setAttribute("aria-controls", "results");
  const hints = [
    ["↑↓", "choose"],
    ["↵", "open"],
    ["⇧↵", "show in graph"],
    ["esc", "close"],
  ];
  const footer = h(
    "footer",
    hints.map(([key, effect]) => h("span", h("kbd", key), effect)),
  );
  const dialog = openDialog("search", "Search", h("label", icon("search"), input), list, footer);
  dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
  search(PAGE, 0);

  function search(limit, place) {
    most = limit;
    found = results(input.value.trim(), most);
    const row = (result, place) =>
      h(".result", { role: "option", id: `result-${place}`, onclick: (event) => go(result, event) }, [
        result.picture,
        h("b", result.title),
        h("span.muted", result.detail),
      ]);
    fill(list, found.length ? found.map(row) : h("p.muted", "Nothing matches."));
    choose(place);
  }

  function choose(place) {
    if (!found.length) return;
    chosen = (place + found.length) % found.length;
    [...list.children].forEach((row, each) => row.setAttribute("aria-selected", each === chosen));
    list.children[chosen].scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", `result-${chosen}`);
  }

  function go({ address, node }, event) {
    if (!address) {
      input.focus();
      return search(most + 5 * PAGE, most);
    }
    dialog.close();
    if (!node || !event.shiftKey) location.assign(address);
    else if (route().section === "graph") setParams({ node, focus: node }, { remember: true });
    else location.assign(href("graph", "", { node, focus: node }));
  }

  function onkeydown(event) {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") choose(chosen + (event.key === "ArrowUp" ? -1 : 1));
    else if (event.key === "Enter" && found.length && !event.isComposing) go(found[chosen], event);
    else return;
    event.preventDefault();
  }
}

/** The one result with no address stands for the nodes beyond the first `most`. */
function results(text, most) {
  const matches = matching(project.nodes.values(), text, { loosely: true });
  const nodes = matches.slice(0, most).map((node) => ({
    picture: mark(stateOf(node)),
    title: node.name,
    detail: `${node.kind} · ${node.file}`,
    address: href("nodes", node.id),
    node: node.id,
  }));
  const left = matches.length - most;
  if (left > 0) nodes.push({ picture: icon("plus"), title: "Show more", detail: plural(left, "more node") });
  const pages = SECTIONS.filter(([section]) => section.startsWith(text.toLowerCase())).map(
    ([section, title, picture]) => ({ picture: icon(picture), title, detail: "page", address: href(section) }),
  );
  const run = { picture: icon("play"), title: text, detail: "run", address: href("runs", text) };
  return [...nodes, ...pages, ...(/^[0-9a-f]{12}$/.test(text) ? [run] : [])];
}
