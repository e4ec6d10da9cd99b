// A node's keys by state, and the result of the chosen one.
import { get } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { follow, nowAndThen } from "../lib/live.js";
import { onQuery, param, setParams } from "../lib/route.js";
import { STATES } from "../lib/states.js";
import { filterBox, mark, stateChips } from "../parts/bits.js";
import { empty, errorNote, loading } from "../parts/notes.js";
import { keyed } from "../parts/waiting.js";
import { lastFailure } from "../run/failure.js";
import { keyGrid } from "./key_grid.js";
import { previewCard } from "./preview.js";

const BY_LETTER = { c: "cached", s: "stale", n: "never_run", f: "failed", u: "unknown", a: "always_runs" };
const MOST_NAMED = 24;

export function partitionsTab(signal, id) {
  let all = null;
  const choose = (key) => setParams({ key: key === param("key") ? "" : key });
  const grid = keyGrid(signal, choose);
  const [chips, names, note] = [h(".chips"), h(".key-names"), h(".slot", loading())];
  const [preview, updatePreview] = keyed(signal, () => param("key"));
  const failedKey = () => all.find(({ label, state }) => state === "failed" && label === param("key"))?.label ?? "";
  const [failure, updateFailure] = keyed(signal, failedKey);

  function draw() {
    updatePreview((own) => param("key") && previewCard(own, id, param("key")));
    if (!all) return;
    updateFailure((own) => failedKey() && lastFailure(own, id, failedKey()));
    const [text, wanted, chosen] = [param("q").toLowerCase(), param("state"), param("key")];
    const named = text ? all.filter((key) => key.label.toLowerCase().includes(text)) : all;
    const byState = Object.groupBy(named, (key) => key.state);
    const counts = Object.keys(STATES).flatMap((state) => (byState[state] ? [[state, byState[state].length]] : []));
    const keys = wanted ? named.filter((key) => key.state === wanted) : named;
    refill(chips, [counts, wanted], () => stateChips(counts, wanted, (state) => setParams({ state })));
    grid.element.hidden = keys.length <= MOST_NAMED;
    grid.show(keys, chosen);
    // Where they can't all be named, those that need attention come first.
    const first = (grid.element.hidden || wanted ? keys : counts.flatMap(([state]) => byState[state])).slice(
      0,
      MOST_NAMED,
    );
    const button = ({ label, state }) =>
      h(
        "button.chip",
        { title: label, "aria-pressed": label === chosen, onclick: () => choose(label) },
        mark(state),
        h("span", label),
      );
    const more = keys.length > MOST_NAMED && h("span.muted", `and ${count(keys.length - MOST_NAMED)} more`);
    refill(names, [first, chosen, keys.length], () => [first.map(button), more]);
    fill(note, !keys.length && (all.length ? noMatch(all.length) : noKeys()));
  }

  follow(signal, {
    load: () => get("ui/api/keys", { node: id }),
    show({ labels, states }) {
      all = labels.map((label, place) => ({ label, state: BY_LETTER[states[place]] }));
      draw();
    },
    fail: (error) => fill(note, errorNote(error)),
    again: nowAndThen,
  });
  onQuery(signal, draw);
  draw();
  const filter = filterBox("Filter keys", param("q"), (q) => setParams({ q }));
  return [h("section.card", h("header", filter, chips), grid.element, names, note), failure, preview];
}

const noMatch = (total) => empty("search", `None of the ${plural(total, "key")} matches`);

const noKeys = () => empty("dashed", "No keys yet", "Keys that come from another node are known once that has run.");
