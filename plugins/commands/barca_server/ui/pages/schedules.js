// Each schedule, with its last and next tick.
import { get } from "../lib/api.js";
import { cronText } from "../lib/cron.js";
import { h } from "../lib/dom.js";
import { count, dateTime, plural } from "../lib/format.js";
import { findNode, onProject, project } from "../lib/project.js";
import { href } from "../lib/route.js";
import { startButton } from "../parts/actions.js";
import { linkRow, runBadge, table, when } from "../parts/bits.js";
import { code } from "../parts/code.js";
import { icon } from "../parts/icons.js";
import { empty, prose } from "../parts/notes.js";
import { fetched, keyed } from "../parts/waiting.js";
import { shortName } from "../run/words.js";

const EXAMPLE = '@task(freshness=Schedule("0 5 * * *"))\ndef nightly() -> None: ...';

// It doesn't wait for nodes: when no file can be read, the schedules that can't fire matter most.
export function schedulesPage({ signal }) {
  const [list, update] = keyed(signal, () => [project.readOnly, project.scheduler].join());
  const load = () => get("schedule");
  onProject(signal, () => update((own) => fetched(own, load, render, () => 2000)));
  return h(".page", h(".heading", h("h1", "Schedules")), list);
}

function render(schedules) {
  const off = prose("This server fires no schedules, as it was started with `--no-schedule` or `--read-only`.");
  const none = () =>
    empty("calendar", "No schedules", "Give a node one, and this server runs it on time.", code(EXAMPLE));
  return [
    project.scheduler === false && h(".note", { "data-state": "stale" }, icon("alert"), h("span", off)),
    h(
      "section.card",
      schedules.length ? table(["Node", "Schedule", "Last tick", "Next tick", ""], schedules.map(row)) : none(),
    ),
  ];
}

function row(schedule) {
  const { id, kind, cron, last_status: status, failures, error } = schedule;
  const zone = schedule.timezone === "local" ? "the server's time" : schedule.timezone;
  const address = href("nodes", id);
  const last = schedule.last_run_id ? href("runs", schedule.last_run_id) : href("runs", "", { target: id });
  const request = { command: kind === "task" ? "run" : "get", targets: [id] };
  return linkRow(address, [
    h("a.node-link", { href: address }, icon(kind ?? "calendar"), h("span", findNode(id)?.name ?? shortName(id))),
    [cronText(cron), h("small.muted", cronText(cron) !== cron && [h("code", cron), " · "], zone)],
    status
      ? [
          h("a.tick", { href: last }, runBadge(status), schedule.last_fire && when(schedule.last_fire)),
          failures > 1 && h("small.muted", `${plural(failures, "failure")} in a row`),
        ]
      : h("span.muted", "None yet"),
    [nextTick(schedule), h("small.muted", lostTicks(schedule))],
    h(".buttons", !error && startButton("Run now", request, "button")),
  ]);
}

function nextTick({ error, paused, next_fire: next }) {
  const stopped = (state, picture, title, why) => [
    h("span.badge", { "data-state": state }, icon(picture), title),
    h("small.clip.muted", { title: why }, why),
  ];
  if (error) return stopped("failed", "alert", "Can't fire", error);
  if (paused) return stopped("stale", "stop", "Paused", "until its code changes or it succeeds");
  return project.scheduler && [when(next), h("small.muted", dateTime(next))];
}

const lostTicks = ({ missed, skipped }) =>
  [missed && `${count(missed)} missed`, skipped && `${count(skipped)} skipped`].filter(Boolean).join(", ");
