// An asset's checks, each with where it stands and how it did in past runs.
import { get } from "../lib/api.js";
import { h, refill } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { checksOf, onProject, project } from "../lib/project.js";
import { href } from "../lib/route.js";
import { isBlocked, stateOf } from "../lib/states.js";
import { nodeActions } from "../parts/actions.js";
import { badge, linkRow, runBadge, runLink, table, when } from "../parts/bits.js";
import { fetched, keyed } from "../parts/waiting.js";
import { effectOf, verdict } from "./summary.js";

const MOST_RUNS = 10;

export function checksTab(signal, id) {
  const checks = () => checksOf(project.nodes.get(id));
  const [element, update] = keyed(signal, () => JSON.stringify(checks().map((each) => [each.id, isBlocked(each)])));
  onProject(signal, () => update((own) => checks().map((check) => checkCard(own, check))));
  return element;
}

function checkCard(signal, first) {
  const top = h(".slot");
  const current = () => project.nodes.get(first.id) ?? first;
  onProject(signal, () => refill(top, [current(), stateOf(current())], () => heading(current())));
  const load = () => get("ui/api/durations", { node: first.id });
  return h("section.card.check", top, !isBlocked(first) && fetched(signal, load, (past) => history(current(), past)));
}

const heading = (check) =>
  h(".heading.padded", [
    h("div", [
      h("h2", h("a", { href: href("nodes", check.id) }, check.name), " ", h("span.tag", effectOf(check))),
      check.description && h("p.muted", check.description),
      h(".verdict", badge(stateOf(check)), stateOf(check) !== "passed" && verdict(check)),
    ]),
    h(".buttons", nodeActions(check)),
  ]);

function history(check, { runs, total }) {
  const outcome = ({ status }) =>
    ({ success: badge("passed"), failed: badge(check.blocking ? "failed" : "warned") })[status] ?? runBadge(status);
  const row = (run) =>
    linkRow(href("runs", run.run_id), [outcome(run), when(run.started), finding(check, run), runLink(run.run_id)]);
  const more = h("a", { href: href("nodes", check.id, { tab: "runs" }) }, "See more");
  return [
    total > 0 && table(["Outcome", "When", "Found", "Run"], runs.slice(-MOST_RUNS).toReversed().map(row)),
    total > MOST_RUNS && h("footer.padded.muted", `The last ${MOST_RUNS} of ${plural(total, "run")}. `, more),
  ];
}

function finding(check, { steps, failed, first_failure: first }) {
  if (!first) return check.dimensions.length > 0 && h("span.muted", plural(steps, "key"));
  const keys = first.label && `${first.label}${failed > 1 ? ` and ${count(failed - 1)} more` : ""}: `;
  return h("span.clip", { title: first.error }, keys, first.error);
}
