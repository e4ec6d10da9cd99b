// How long a node took in each run that executed it.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, dateTime, duration, plural, ticks } from "../lib/format.js";
import { href } from "../lib/route.js";
import { card, figures, linkRow, runBadge, runLink, table, when } from "../parts/bits.js";
import { empty } from "../parts/notes.js";
import { fetched } from "../parts/waiting.js";

export const durationsTab = (signal, id) => fetched(signal, () => get("ui/api/durations", { node: id }), render);

function render({ runs, total }) {
  if (!total)
    return h("section.card", empty("clock", "It has not run yet", "Each run that executes it adds a bar here."));
  // One that failed or was stopped may take any time, so all three figures leave those out.
  const succeeded = runs.filter((run) => run.status === "success").map((run) => run.seconds);
  const times = succeeded.toSorted((a, b) => a - b);
  const median = times.length ? (times[(times.length - 1) >> 1] + times[times.length >> 1]) / 2 : null;
  const row = (run) =>
    linkRow(href("runs", run.run_id), [
      runBadge(run.status),
      runLink(run.run_id),
      when(run.started),
      duration(run.seconds),
      [
        count(run.steps),
        run.planned > 0 && ` of ${count(run.planned)}`,
        run.failed > 0 && run.steps > 1 && `, ${count(run.failed)} failed`,
      ],
    ]);
  const scope = total > runs.length ? `The last ${runs.length} of ${plural(total, "run")}` : plural(total, "run");
  const caveat = times.length < runs.length && "; the times are of those that succeeded";
  return [
    card(
      [h("h2", "Durations"), h("span.muted.end", scope, caveat)],
      [
        figures([
          ["Latest", duration(succeeded.at(-1))],
          ["Median", duration(median)],
          ["Slowest", duration(times.at(-1))],
          ["Failed", count(runs.filter((run) => run.failed).length)],
        ]),
        chart(runs),
      ],
    ),
    h("section.card", table(["Status", "Run", "Started", "Duration", "Steps"], runs.toReversed().map(row))),
  ];
}

function chart(runs) {
  const most = Math.max(1e-5, ...runs.map((run) => run.seconds)) * 1.08;
  const share = (seconds) => `${(100 * seconds) / most}%`;
  const bar = ({ run_id: id, seconds, started, status }) => {
    const label = `${duration(seconds)}${status === "success" ? "" : `, ${status}`} · ${dateTime(started)}`;
    const attributes = {
      href: href("runs", id),
      title: label,
      "aria-label": label,
      "data-state": { failed: "failed", stopped: "never_run" }[status] ?? "running",
    };
    return h("a", attributes, h("i", { style: { height: share(seconds) } }));
  };
  const lines = ticks(most, 4).map((value) =>
    h(".level", { style: { bottom: share(value) } }, h("span", duration(value))),
  );
  const ends = [runs[0], runs.at(-1)].slice(0, runs.length).map((run) => h("span", dateTime(run.started)));
  return [h(".bars", lines, runs.map(bar)), h(".bars-axis", ends)];
}
