// The bar at the top of every page.
import { h, refill } from "../lib/dom.js";
import { onPulse, pulse } from "../lib/live.js";
import { onProject, project } from "../lib/project.js";
import { href, route } from "../lib/route.js";
import { iconButton } from "./bits.js";
import { icon } from "./icons.js";
import { openSearch, SECTIONS } from "./search.js";

export function header() {
  const links = SECTIONS.map(([section, title, picture]) =>
    h("a", { href: href(section), "aria-label": title }, icon(picture), h("span", title)),
  );
  const markCurrent = () =>
    links.forEach((link, place) => (link.ariaCurrent = SECTIONS[place][0] === route().section ? "page" : null));
  addEventListener("hashchange", markCurrent);
  markCurrent();

  const place = h(".place");
  onProject(undefined, () => {
    const { loaded, name, env, readOnly } = project;
    refill(
      place,
      [name, env, readOnly],
      () =>
        loaded && [
          h("b", name),
          env !== "default" && h("span.tag", { title: "Environment" }, env),
          readOnly && h("span.tag", icon("lock"), "Read-only"),
        ],
    );
  });

  const activity = h(".activity");
  onPulse(undefined, () => {
    const ids = pulse.runs.map((run) => run.run_id);
    const address = ids.length === 1 ? href("runs", ids[0]) : href("runs", "", { status: "running" });
    const link = () =>
      h("a.badge", { href: address, "data-state": "running" }, icon("spinner"), ids.length, h("span.word", " running"));
    refill(activity, ids, () => ids.length > 0 && link());
  });

  return h("header.top", [
    h("a.brand", { href: href("graph") }, h("img", { src: "logo.svg", alt: "" }), "barca"),
    place,
    h("nav", links),
    activity,
    h(
      "button.search-button",
      { onclick: openSearch, "aria-label": "Search" },
      icon("search"),
      h("span", "Search"),
      h("kbd", "/"),
    ),
    iconButton("theme", "Switch between light and dark", () => dispatchEvent(new Event("themetoggle"))),
  ]);
}
