// The history of runs.
import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { follow, pulse } from "../lib/live.js";
import { href, onQuery, param, setParams } from "../lib/route.js";
import { RUN_STATES, statusOf } from "../lib/states.js";
import { filterBox, linkRow, runBadge, runLink, segments, table, when } from "../parts/bits.js";
import { empty, errorNote, loading } from "../parts/notes.js";
import { paramsText, runTitle, shortName, stepsText, TRIGGERS, triggerText } from "../run/words.js";

const PAGE = 50;
const STATUSES = ["running", "success", "failed", "cancelled"].map((status) => [status, RUN_STATES[status][0]]);
// A run that an error ended, or that was killed, has failed too.
const FAILED = "failed,error,interrupted";

export function runsPage({ signal }) {
  const [choices, list] = [h(".slot"), h("section.card", loading())];
  const offset = () => Math.max(0, Number.parseInt(param("from")) || 0);
  const reload = follow(signal, {
    load: () =>
      get("runs", {
        limit: PAGE,
        offset: offset(),
        status: param("status") === "failed" ? FAILED : param("status"),
        search: param("target").trim(),
        triggered_by: param("by"),
      }),
    show(page) {
      const runs = [...(isNarrowed() ? [] : page.pending.toReversed()), ...page.runs];
      patch(list, runs.length ? [runsTable(runs), pager(page, offset())] : none());
    },
    fail: (error) => patch(list, errorNote(error)),
    again: () => (pulse.runs.length ? 1000 : Infinity),
  });
  const choice = (label, name, options) =>
    segments(label, options, param(name), (value) => setParams({ [name]: value, from: "" }));
  const drawChoices = () =>
    patch(choices, [
      choice("Status", "status", [["", "All"], ...STATUSES]),
      choice("Started by", "by", [["", "Anyone"], ...Object.entries(TRIGGERS)]),
    ]);
  onQuery(signal, reload);
  onQuery(signal, drawChoices);
  drawChoices();
  const filter = filterBox(signal, "Filter by target or node", "target", { from: "" });
  return h(".page", h(".heading", h("h1", "Runs")), h(".filters", filter, choices), list);
}

const isNarrowed = () => param("status") || param("target") || param("by") || param("from");

const none = () =>
  isNarrowed()
    ? empty("search", "No run matches", "Try fewer filters.")
    : empty("play", "Nothing has run yet", "Runs from this page, the command line and schedules all appear here.");

function runsTable(runs) {
  const row = (run) =>
    linkRow(href("runs", run.run_id), [
      runBadge(statusOf(run)),
      [
        h("b.clip", runTitle(run)),
        paramsText(run) && h("small.clip.muted.mono", { title: paramsText(run) }, paramsText(run)),
        run.status !== "cancelled" && run.error && failure(run),
      ],
      stepsText(run),
      triggerText(run),
      when(run.started_at),
      duration(run.elapsed_seconds),
      runLink(run.run_id),
    ]);
  return table(["Status", "Command", "Steps", "Started by", "Started", "Duration", "Run"], runs.map(row));
}

function failure({ failed_node: step, error }) {
  const text = step ? `${shortName(step)}: ${error}` : error;
  return h("small.clip.muted", { title: text }, text);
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
