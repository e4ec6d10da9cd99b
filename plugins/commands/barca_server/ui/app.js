// Puts the frame on the page, and in it the page that the address names.
import { h } from "./lib/dom.js";
import { startPulse } from "./lib/live.js";
import { followProject } from "./lib/project.js";
import { href, route } from "./lib/route.js";
import { graphPage } from "./pages/graph.js";
import { nodePage } from "./pages/node.js";
import { nodesPage } from "./pages/nodes.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { schedulesPage } from "./pages/schedules.js";
import { banners } from "./parts/banners.js";
import { header } from "./parts/header.js";
import { empty } from "./parts/notes.js";

const PAGES = {
  graph: graphPage,
  nodes: (page) => (page.id ? nodePage(page) : nodesPage(page)),
  runs: (page) => (page.id ? runPage(page) : runsPage(page)),
  schedules: schedulesPage,
};

const main = h("main");
let leaving = new AbortController();
let shown = null;

function show() {
  const { section, id } = route();
  // A change of the query alone is for the page itself to follow.
  if (shown === `${section}/${id}`) return dispatchEvent(new Event("querychange"));
  shown = `${section}/${id}`;
  leaving.abort();
  leaving = new AbortController();
  document.title = `${id || section[0].toUpperCase() + section.slice(1)} · barca`;
  const missing = () => empty("search", "There is no such page", h("a", { href: href("graph") }, "Go to the graph"));
  main.replaceChildren((Object.hasOwn(PAGES, section) ? PAGES[section] : missing)({ id, signal: leaving.signal }));
  main.scrollTop = 0;
}

document.body.append(header(), banners(), main);
await startPulse();
addEventListener("hashchange", show);
followProject();
show();
