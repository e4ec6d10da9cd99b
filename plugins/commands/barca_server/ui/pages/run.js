// One run: its figures, failures, timeline and logs.
import { get } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { follow } from "../lib/live.js";
import { onProject, project } from "../lib/project.js";
import { href, onQuery } from "../lib/route.js";
import { statusOf } from "../lib/states.js";
import { cancelButton } from "../parts/actions.js";
import { card, figures, meter, runBadge, when } from "../parts/bits.js";
import { empty, errorNote, loading } from "../parts/notes.js";
import { failureCard, isWarning } from "../run/failure.js";
import { logsCard } from "../run/logs.js";
import { timelineChart } from "../run/timeline.js";
import { isLive, paramsText, runTitle, triggerText } from "../run/words.js";

const IN_VIEW = 3;

const warns = ({ id }) => isWarning(id);

export function runPage({ id, signal }) {
  let [reply, logs] = [null, null];
  const chart = timelineChart();
  const [top, numbers, failed, idle, rest] = [h(".slot", loading()), h(".slot"), h(".slot"), h(".slot"), h(".slot")];
  const live = () => Boolean(reply) && isLive(reply.run);

  function draw() {
    if (!reply) return;
    const { run, rows = [], failures = [], length } = reply;
    refill(top, [statusOf(run), project.readOnly, paramsText(run)], () => heading(run));
    fill(numbers, summary(run, rows));
    const shown = [failures, reply.failures_total, run.error, run.status, project.loaded];
    refill(failed, shown, () => failureCards(reply));
    chart.element.hidden = !rows.length;
    refill(idle, [rows.length > 0, run.status], () => !rows.length && h("p.muted.padded", whyIdle(run)));
    if (length !== undefined && !logs) {
      logs = logsCard(signal, id, live);
      fill(rest, card([h("h2", "Timeline"), chart.order], chart.element, idle), logs);
    }
    logs?.classList.toggle("docked", live());
    chart.show(rows, length ?? 0, live());
  }

  follow(signal, {
    load: () => get("ui/api/timeline", { run: id }).catch((error) => queued(id, error)),
    show: (fresh) => draw((reply = fresh)),
    fail: (error) => refill(top, error.message, () => (error.status === 404 ? missing(error) : errorNote(error))),
    again: (took) => (live() ? took * 4 : Infinity),
  });
  onProject(signal, draw);
  onQuery(signal, chart.draw);
  return h(".page", top, numbers, failed, rest);
}

/** A run that the server has accepted is in the history only once it starts. */
async function queued(id, error) {
  if (error.status !== 404) throw error;
  return { run: await get(`runs/${encodeURIComponent(id)}`) };
}

const missing = (error) => empty("search", error.message, h("a", { href: href("runs") }, "See all runs"));

function heading(run) {
  // The server can't stop another process's run.
  const stopping = statusOf(run) === "stopping";
  const stop =
    run.triggered_by === "manual"
      ? h("span.muted", stopping ? "Another Ctrl-C in its terminal kills them" : "Ctrl-C in its terminal cancels it")
      : cancelButton(run.run_id, stopping);
  return h(".heading", [
    h("div", [
      h(".crumbs", h("a", { href: href("runs") }, "Runs"), "/", h("span.mono", run.run_id)),
      h("h1", runTitle(run), runBadge(statusOf(run))),
      paramsText(run) && h("p.muted.mono", paramsText(run)),
      stopping && h("p.muted", "Its steps were interrupted, and have 30 seconds to clean up."),
    ]),
    h(".buttons", isLive(run) && stop),
  ]);
}

function summary(run, rows) {
  const sum = (some, field) => some.reduce((total, row) => total + row[field], 0);
  const checks = rows.filter(({ id }) => project.nodes.get(id)?.kind === "check");
  const [checked, wrong] = [sum(checks, "steps"), sum(checks, "failed")];
  const failures = sum(rows, "failed") - sum(checks.filter(warns), "failed");
  const { steps_total: total = 0, steps_executed: ran = 0, steps_cached: cached = 0 } = run;
  return h("section.card", [
    figures([
      ["Started", when(run.started_at)],
      ["Duration", duration(run.elapsed_seconds)],
      ["Ran", count(ran)],
      ["Cached", count(cached)],
      ["Failed", count(failures)],
      ...(checked ? [["Checks", `${count(checked - wrong)} of ${count(checked)} passed`]] : []),
      ["Started by", triggerText(run)],
    ]),
    isLive(run) &&
      meter([
        ["running", ran + cached],
        ["never_run", Math.max(total - ran - cached, 1)],
      ]),
  ]);
}

function failureCards({ run, failures = [], failures_total: total }) {
  // A run that timed out has an error which is none of its steps'.
  const own =
    run.error && run.status !== "cancelled" && !isLive(run) && !failures.some(({ error }) => error === run.error);
  const note = own && errorNote({ message: run.error });
  if (!failures.length) return note;
  const inOrder = failures.toSorted((one, other) => warns(one) - warns(other));
  const cards = inOrder.map((failure, place) => failureCard(failure, !place));
  const unlisted = total > cards.length && h("p.muted", `The logs have the other ${count(total - cards.length)}.`);
  const rest = h("details", h("summary.muted", plural(total - IN_VIEW, "more failure")), [
    h(".stack.tight", cards.slice(IN_VIEW), unlisted),
  ]);
  return h(".stack.tight", note, cards.slice(0, IN_VIEW), total > IN_VIEW && rest);
}

const whyIdle = (run) =>
  isLive(run)
    ? "No step has started yet."
    : run.status === "success"
      ? "Everything was cached, so no step ran."
      : "No step finished.";
