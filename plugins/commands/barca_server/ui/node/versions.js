// An asset's stored results side by side, with a chart of one metric over them.
import { get } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { dateTime, epoch, plural } from "../lib/format.js";
import { href } from "../lib/route.js";
import { card, runLink, segments, table, when } from "../parts/bits.js";
import { empty } from "../parts/notes.js";
import { fetched } from "../parts/waiting.js";

const MOST = 60;
const LEVELS = [0, 0.25, 0.5, 0.75, 1];

const number = (value) => String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
const text = (value) => (typeof value === "number" ? number(value) : JSON.stringify(value));
const paramsOf = (version) => new Map(Object.entries({ ...version.upstream_params, ...version.params }));
const metricsOf = (version) => new Map(Object.entries(version.metrics));
const namesIn = (versions, of) => [...new Set(versions.flatMap((version) => [...of(version).keys()]))];
const short = (version) => version.run_hash.slice(0, 8);

export function versionsTab(signal, id) {
  const chart = h(".slot");
  let chosen;

  function drawChart(versions, metrics) {
    const metric = metrics.includes(chosen) ? chosen : metrics[0];
    function choose(name) {
      chosen = name;
      drawChart(versions, metrics);
    }
    const choices = metrics.map((name) => [name, name]);
    const title = [h("h2", "Metric"), h("span.end", segments("Metric", choices, metric, choose))];
    patch(chart, metrics.length > 0 && card(title, bars(versions, metric)));
  }

  function render({ versions, total }) {
    if (total) drawChart(versions.toReversed(), namesIn(versions, metricsOf));
    else patch(chart);
    return total
      ? listing(versions, total)
      : h("section.card", empty("clock", "It has no stored result", "Each new result adds a version here."));
  }

  return h(".stack", chart, fetched(signal, () => get(`versions/${encodeURIComponent(id)}`, { limit: MOST }), render));
}

function listing(versions, total) {
  const valuesOf = (of) =>
    namesIn(versions, of).map((name) => [name, (each) => of(each).has(name) && text(of(each).get(name))]);
  const columns = [
    ["Version", (each) => [h("span.mono", short(each)), each.current && [" ", h("span.tag", "current")]]],
    ["Key", (each) => each.key],
    ["Tags", (each) => each.tags.join(", ")],
    ...valuesOf(paramsOf),
    ...valuesOf(metricsOf),
    ["Run", (each) => each.run_id && runLink(each.run_id)],
    ["Made", (each) => each.created_at && [when(epoch(each.created_at)), each.accepted_from && ", accepted"]],
    ["Commit", (each) => each.git_commit && [h("span.mono", each.git_commit.slice(0, 7)), each.git_dirty && "+edits"]],
  ].filter(([, cell]) => versions.some(cell));
  const row = (version) => h("tr", columns.map(([, cell]) => h("td", cell(version))));
  const scope = `${total > versions.length ? `The newest ${versions.length} of ` : ""}${plural(total, "version")}`;
  const titles = columns.map(([title]) => title);
  return card([h("h2", "Versions"), h("span.muted.end", scope)], table(titles, versions.map(row)));
}

/** Oldest first. Bars start at zero, so a negative value hangs below it. */
function bars(all, metric) {
  const versions = all.filter((version) => metricsOf(version).has(metric));
  const values = versions.map((version) => version.metrics[metric]);
  const least = Math.min(0, ...values);
  const span = Math.max(0, ...values) - least || 1;
  const share = (size) => `${(100 * size) / span}%`;
  function bar(version, place) {
    const value = values[place];
    const label = [`${metric} ${number(value)}`, version.key, short(version)].filter(Boolean).join(" · ");
    const link = { href: version.run_id && href("runs", version.run_id), title: label, "aria-label": label };
    const style = { position: "relative", bottom: share(Math.min(value, 0) - least), height: share(Math.abs(value)) };
    return h("a", { ...link, "data-state": version.current ? "cached" : "running" }, h("i", { style }));
  }
  const mark = (part) => h("span", String(Number((least + part * span).toPrecision(3))));
  const level = (part) => h(".level", { style: { bottom: share(part * span) } }, mark(part));
  const ends = [...new Set([versions[0], versions.at(-1)])];
  const made = ends.map((version) => h("span", version.created_at && dateTime(epoch(version.created_at))));
  return [h(".bars", LEVELS.map(level), versions.map(bar)), h(".bars-axis", made)];
}
