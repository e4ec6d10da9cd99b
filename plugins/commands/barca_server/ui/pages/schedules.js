// Each schedule, with its last and next tick.
import { get } from "../lib/api.js";
import { cronText } from "../lib/cron.js";
import { h } from "../lib/dom.js";
import { dateTime, plural } from "../lib/format.js";
import { findNode, project } from "../lib/project.js";
import { href } from "../lib/route.js";
import { startButton } from "../parts/actions.js";
import { linkRow, runBadge, table, when } from "../parts/bits.js";
import { code } from "../parts/code.js";
import { icon } from "../parts/icons.js";
import { empty, prose } from "../parts/notes.js";
import { fetched, withNodes } from "../parts/waiting.js";
import { shortName } from "../run/words.js";

const EXAMPLE = '@task(freshness=Schedule("0 5 * * *"))\ndef nightly() -> None: ...';

export const schedulesPage = ({ signal }) =>
  withNodes(signal, (own) =>
    h(
      ".page",
      h(".heading", h("h1", "Schedules")),
      fetched(
        own,
        () => get("schedule"),
        render,
        () => 2000,
      ),
    ),
  );

function render(schedules) {
  const off = prose("This server fires no schedules, as it was started with `--no-schedule` or `--read-only`.");
  const none = () =>
    empty("calendar", "No schedules", "Give a node one, and this server runs it on time.", code(EXAMPLE));
  return [
    !project.scheduler && h(".note", { "data-state": "stale" }, icon("alert"), h("span", off)),
    h(
      "section.card",
      schedules.length ? table(["Node", "Schedule", "Last tick", "Next tick", ""], schedules.map(row)) : none(),
    ),
  ];
}

function row(schedule) {
  const { id, kind, cron, next_fire: next, last_status: status, failures, paused } = schedule;
  const zone = schedule.timezone === "local" ? "the server's time" : schedule.timezone;
  const address = href("nodes", id);
  const last = schedule.last_run_id ? href("runs", schedule.last_run_id) : href("runs", "", { target: id });
  return linkRow(address, [
    h("a.node-link", { href: address }, icon(kind), h("span", findNode(id)?.name ?? shortName(id))),
    [cronText(cron), h("small.muted", cronText(cron) !== cron && [h("code", cron), " · "], zone)],
    status
      ? [
          h("a.tick", { href: last }, runBadge(status), schedule.last_fire && when(schedule.last_fire)),
          failures > 1 && h("small.muted", `${plural(failures, "failure")} in a row`),
        ]
      : h("span.muted", "None yet"),
    paused
      ? [
          h("span.badge", { "data-state": "stale" }, icon("stop"), "Paused"),
          h("small.muted", "until its code changes or a run succeeds"),
        ]
      : project.scheduler && next && [when(next), h("small.muted", dateTime(next))],
    h(".buttons", startButton("Run now", { command: kind === "task" ? "run" : "get", targets: [id] }, "button")),
  ]);
}
