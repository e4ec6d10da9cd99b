// A time dimension as a calendar, in which a range of periods can be chosen and run.
import { h, refill } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { project } from "../lib/project.js";
import { param, setParams } from "../lib/route.js";
import { STATES, byUrgency } from "../lib/states.js";
import { nodeActions } from "../parts/actions.js";
import { iconButton } from "../parts/bits.js";

// A period's text is in its dimension's own zone, so it is read as if that were UTC and never converted.
const dateOf = (text) => new Date(`${text}-01`.slice(0, 10));
const named = (options) => (text) => dateOf(text).toLocaleDateString(undefined, { timeZone: "UTC", ...options });
const year = (text) => text.slice(0, 4);

// Periods whose texts start with the same `shared` characters form a block, and `most` blocks are shown at first.
const UNITS = {
  hourly: { shared: 10, most: 14, title: named({ dateStyle: "medium" }), cell: (text) => text.slice(11, 13) },
  daily: { shared: 7, most: 12, title: named({ month: "long", year: "numeric" }), cell: named({ day: "numeric" }) },
  weekly: { shared: 4, most: 4, title: year, cell: named({ month: "short", day: "numeric" }) },
  monthly: { shared: 4, most: 12, title: year, cell: named({ month: "short" }) },
};
const WEEKDAYS = [1, 2, 3, 4, 5, 6, 7].map((day) => named({ weekday: "narrow" })(`2024-01-0${day}`));

/** The places in `time.periods` of the first and last period that the address chooses, or null. */
export function chosenRange(time) {
  const ends = ["from", "to"].map((name) => time.periods.indexOf(param(name)));
  return ends.includes(-1) ? null : ends.sort((a, b) => a - b);
}

/** `show(time, keys, all)` takes `{label, state, period}` objects: those that pass the filters, and all of them. */
export function calendar(id) {
  let [shown, pages, extending] = [null, 1, false];
  const [bar, blocks] = [h(".calendar-bar"), h(".calendar")];

  function choose(place, extend) {
    const [time, , all] = shown;
    const text = time.periods[place];
    const own = all.filter((key) => key.period === place);
    extending = false;
    if (extend && chosenRange(time)) setParams({ to: text, key: "" });
    else setParams({ from: text, to: text, key: own.length === 1 ? own[0].label : "" });
  }

  function rangeBar(time, range, all) {
    if (!range) return h("span.muted", "Choose a period, and then Shift-click another for a range.");
    const partition = `${time.dimension}=${[...new Set(range)].map((place) => time.periods[place]).join("..")}`;
    const size = all.filter(({ period }) => period >= range[0] && period <= range[1]).length;
    const onclick = () => draw((extending = !extending));
    return [
      h("code.pill", partition),
      h("span.muted", plural(size, "key")),
      h("button.button", { onclick, "aria-pressed": extending }, extending ? "Choose the other end" : "Extend"),
      iconButton("close", "Clear the range", () => setParams({ from: "", to: "", key: "" })),
      h(".buttons.end", project.nodes.has(id) && nodeActions(project.nodes.get(id), partition, "range")),
    ];
  }

  function periodBlocks(time, range, keys) {
    const unit = UNITS[time.unit];
    const byPeriod = Map.groupBy(keys, (key) => key.period);
    const groups = [...Map.groupBy(time.periods.keys(), (place) => time.periods[place].slice(0, unit.shared))]
      // A filter leads straight to its keys, however long ago they are.
      .filter(([, places]) => places.some((place) => byPeriod.has(place)));
    const cell = (place, inBlock) => {
      const text = time.periods[place];
      const counts = byUrgency(byPeriod.get(place) ?? []);
      const said = counts.map(([state, number]) => `${counts.length > 1 ? `${number} ` : ""}${STATES[state][0]}`);
      const label = [text, said.join(", ")].filter(Boolean).join(": ");
      const attributes = {
        title: label,
        "aria-label": label,
        "data-state": counts[0]?.[0],
        "aria-pressed": Boolean(range) && place >= range[0] && place <= range[1],
        // Weeks start on Monday.
        style: time.unit === "daily" && !inBlock ? { gridColumn: dateOf(text).getUTCDay() || 7 } : {},
        onclick: (event) => choose(place, event.shiftKey || extending),
      };
      return h("button.period", attributes, unit.cell(text));
    };
    const block = ([start, places]) =>
      h(`section.${time.unit}`, { key: start }, [
        h("h3", unit.title(time.periods[places[0]])),
        h(".periods", time.unit === "daily" && WEEKDAYS.map((day) => h("small.muted", day)), places.map(cell)),
      ]);
    // A link may lead to a range from long ago.
    const first = range ? groups.findIndex(([, places]) => places.at(-1) >= range[0]) : Infinity;
    const hidden = Math.max(0, Math.min(first, groups.length - pages * unit.most));
    const earlier = h("button.button", { onclick: () => draw((pages *= 3)) }, "Show earlier");
    return [groups.slice(hidden).reverse().map(block), hidden > 0 && earlier];
  }

  function draw() {
    const [time, keys, all] = shown;
    const range = chosenRange(time);
    const states = keys.map((key) => [key.period, key.state]);
    refill(bar, [range, extending, all.length, time.periods.at(0)], () => rangeBar(time, range, all));
    refill(blocks, [range, pages, time.periods, states], () => periodBlocks(time, range, keys));
  }

  return { element: h("div", { hidden: true }, bar, blocks), show: (...given) => draw((shown = given)) };
}
