// A node's keys by state, and the result of the chosen one.
import { get } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { distinguished } from "../lib/labels.js";
import { follow, nowAndThen } from "../lib/live.js";
import { project } from "../lib/project.js";
import { onQuery, param, setParams } from "../lib/route.js";
import { byUrgency } from "../lib/states.js";
import { filterBox, mark, stateChips } from "../parts/bits.js";
import { empty, errorNote, loading } from "../parts/notes.js";
import { keyed } from "../parts/waiting.js";
import { lastFailure } from "../run/failure.js";
import { calendar, chosenRange } from "./calendar.js";
import { keyGrid } from "./key_grid.js";
import { previewCard } from "./preview.js";

const BY_LETTER = { c: "cached", b: "behind", s: "stale", n: "never_run", f: "failed", u: "unknown", a: "always_runs" };
const MOST_NAMED = 24;
// The characters that fit on a chip.
const ROOM = 32;

export function partitionsTab(signal, id) {
  let [all, time] = [null, null];
  let most = MOST_NAMED;
  const choose = (key) => setParams({ key: key === param("key") ? "" : key });
  const grid = keyGrid(signal, choose);
  const periods = calendar(id);
  const [chips, names, note] = [h(".chips"), h(".key-names"), h(".slot", loading())];
  const [preview, updatePreview] = keyed(signal, () => param("key"));
  const isCheck = () => project.nodes.get(id)?.kind === "check";
  const failedKey = () => all.find(({ label, state }) => state === "failed" && label === param("key"))?.label ?? "";
  const [failure, updateFailure] = keyed(signal, failedKey);
  const detail = h(".stack.key-detail", failure, preview);
  let revealed = "";

  function draw() {
    updatePreview((own) => param("key") && !isCheck() && previewCard(own, id, param("key")));
    if (!all) return;
    updateFailure((own) => failedKey() && lastFailure(own, id, failedKey()));
    const [text, wanted, chosen] = [param("q").toLowerCase(), param("state"), param("key")];
    const named = text ? all.filter((key) => key.label.toLowerCase().includes(text)) : all;
    const counts = byUrgency(named);
    const passed = wanted ? named.filter((key) => key.state === wanted) : named;
    const range = time && chosenRange(time);
    const keys = range ? passed.filter(({ period }) => period >= range[0] && period <= range[1]) : passed;
    periods.element.hidden = !time;
    if (time) periods.show(time, passed, all);
    refill(chips, [counts, wanted], () => stateChips(counts, wanted, (state) => setParams({ state })));
    grid.element.hidden = Boolean(time) || keys.length <= MOST_NAMED;
    grid.show(time ? [] : keys, chosen);
    // In a calendar, names add something only where a chosen period has several keys.
    names.hidden = Boolean(time) && (!range || all.length === time.periods.length);
    // Where they can't all be named, those that need attention come first.
    const byState = Object.groupBy(keys, (key) => key.state);
    const first = (keys.length <= MOST_NAMED ? keys : counts.flatMap(([state]) => byState[state] ?? [])).slice(0, most);
    const short = distinguished(
      first.map((key) => key.label),
      ROOM,
    );
    const button = ({ label, state }) =>
      h(
        "button.chip",
        { key: label, title: label, "aria-pressed": label === chosen, onclick: () => choose(label) },
        mark(state),
        h("span", short.get(label)),
      );
    const onclick = () => draw((most += 10 * MOST_NAMED));
    const more = keys.length > most && h("button.button", { onclick }, `and ${count(keys.length - most)} more`);
    refill(names, [first, chosen, keys.length], () => [first.map(button), more]);
    fill(note, !passed.length && (all.length ? noMatch(all.length) : noKeys(project.nodes.get(id))));
    detail.hidden = !chosen;
    if (chosen !== revealed) detail.scrollIntoView({ block: "nearest" });
    revealed = chosen;
  }

  follow(signal, {
    load: () => get("ui/api/keys", { node: id }),
    show({ labels, states, time: given }) {
      time = labels.length ? given : null;
      const byLetter = isCheck() ? { ...BY_LETTER, c: "passed" } : BY_LETTER;
      all = labels.map((label, place) => ({ label, state: byLetter[states[place]], period: time?.places[place] }));
      draw();
    },
    fail: (error) => fill(note, errorNote(error)),
    again: nowAndThen,
  });
  onQuery(signal, draw);
  draw();
  const filter = filterBox(signal, "Filter keys", "q");
  return [h("section.card", h("header", filter, chips), periods.element, grid.element, names, note), detail];
}

const noMatch = (total) => empty("search", `None of the ${plural(total, "key")} matches`);

const noKeys = (node) =>
  node?.cache.state === "unknown"
    ? empty("dashed", "Its keys are not known", node.cache.detail)
    : empty("dashed", "No keys yet", "Keys that come from another node are known once that has run.");
