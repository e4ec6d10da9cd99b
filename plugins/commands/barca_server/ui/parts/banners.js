// What is wrong with the project or the connection, under the top bar of every page.
import { h, refill } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { onPulse, pulse } from "../lib/live.js";
import { onProject, project } from "../lib/project.js";
import { icon } from "./icons.js";
import { prose } from "./notes.js";

export function banners() {
  const element = h(".banners");
  const draw = () => {
    const error = pulse.error ?? (project.loaded ? project.error : null);
    refill(element, [error?.message, project.problems], () => [
      error &&
        h(".banner", { role: "alert", "data-state": "stale" }, icon("alert"), [
          h("span", h("b", error.message), " ", prose(error.remediation ?? ""), " This page may be out of date."),
        ]),
      project.problems.length > 0 && problems(project.problems),
    ]);
  };
  onPulse(undefined, draw);
  onProject(undefined, draw);
  return element;
}

function problems(found) {
  const item = ({ error, remediation }) =>
    h("li", h("span.mono", error), " ", h("span.muted", prose(remediation ?? "")));
  const summary = [h("b", `${plural(found.length, "mistake")} in the project`), h("span.clip.mono", found[0].error)];
  return h("details.banner", { "data-state": "failed", open: found.length < 3 }, [
    h("summary", icon("alert"), summary),
    h("ul", found.map(item), h("li.muted", "Nodes that need these are marked Blocked. The others can still run.")),
  ]);
}
