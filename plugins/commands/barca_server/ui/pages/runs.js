// The history of runs.
import { get } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { follow, pulse } from "../lib/live.js";
import { onProject, project } from "../lib/project.js";
import { href, onQuery, param, setParams } from "../lib/route.js";
import { RUN_STATES } from "../lib/states.js";
import { filterBox, linkRow, runBadge, runLink, segments, table, when } from "../parts/bits.js";
import { empty, errorNote, loading } from "../parts/notes.js";
import { runTitle, stepsText, triggerText } from "../run/words.js";

const PAGE = 50;
const STATUSES = ["running", "success", "failed", "cancelled"].map((status) => [status, RUN_STATES[status][0]]);

export function runsPage({ signal }) {
  const [choices, list] = [h(".slot"), h("section.card", loading())];
  const offset = () => Math.max(0, Number.parseInt(param("from")) || 0);
  const reload = follow(signal, {
    load: () => get("runs", { limit: PAGE, offset: offset(), status: param("status"), target: param("target").trim() }),
    show(page) {
      const runs = [...(isNarrowed() ? [] : page.pending.toReversed()), ...page.runs];
      fill(list, runs.length ? [runsTable(runs), pager(page, offset())] : none());
    },
    fail: (error) => fill(list, errorNote(error)),
    again: () => (pulse.runs.length ? 1000 : Infinity),
  });
  const drawChoices = () =>
    refill(choices, param("status"), () =>
      segments("Status", [["", "All"], ...STATUSES], param("status"), (status) => setParams({ status, from: "" })),
    );
  onQuery(signal, reload);
  onQuery(signal, drawChoices);
  drawChoices();
  const filter = filterBox("Filter by target", param("target"), (target) => setParams({ target, from: "" }));
  // The history matches whole names only, so they are offered.
  const names = filter.appendChild(h("datalist", { id: "targets" }));
  filter.querySelector("input").setAttribute("list", names.id);
  onProject(signal, () => {
    const known = [...new Set([...project.nodes.values()].map((node) => node.name))];
    refill(names, known, () => known.map((value) => h("option", { value })));
  });
  return h(".page", h(".heading", h("h1", "Runs")), h(".filters", filter, choices), list);
}

const isNarrowed = () => param("status") || param("target") || param("from");

const none = () =>
  isNarrowed()
    ? empty("search", "No run matches", "Try another status or target.")
    : empty("play", "Nothing has run yet", "Runs from this page, the command line and schedules all appear here.");

function runsTable(runs) {
  const row = (run) =>
    linkRow(href("runs", run.run_id), [
      runBadge(run.status),
      [
        h("b.clip", runTitle(run)),
        run.status !== "cancelled" && run.error && h("small.clip.muted", { title: run.error }, run.error),
      ],
      stepsText(run),
      triggerText(run),
      when(run.started_at),
      duration(run.elapsed_seconds),
      runLink(run.run_id),
    ]);
  return table(["Status", "Command", "Steps", "Started by", "Started", "Duration", "Run"], runs.map(row));
}

function pager({ runs, total }, offset) {
  const button = (label, from, disabled) =>
    h("button.button", { disabled, onclick: () => setParams({ from: from || "" }, { remember: true }) }, label);
  return (
    total > runs.length &&
    h("footer", `${count(offset + 1)} to ${count(offset + runs.length)} of ${plural(total, "run")}`, [
      button("Newer", Math.max(0, offset - PAGE), !offset),
      button("Older", offset + PAGE, offset + PAGE >= total),
    ])
  );
}
