// What a run's steps print, as they print it.
import { get } from "../lib/api.js";
import { fill, h, onResize, patch } from "../lib/dom.js";
import { clock, plural } from "../lib/format.js";
import { distinguished } from "../lib/labels.js";
import { follow } from "../lib/live.js";
import { onQuery, param, setParams } from "../lib/route.js";
import { filterBox, iconButton, segments } from "../parts/bits.js";
import { errorNote } from "../parts/notes.js";
import { shortName } from "./words.js";

const STREAMS = [
  ["", "All"],
  ["stdout", "stdout"],
  ["stderr", "stderr"],
];
const [WINDOW, LONGEST] = [1000, 5000];
// In pixels, and in characters.
const [NEAR_END, STEP_ROOM] = [40, 20];
// Colours and cursor moves, which only a terminal can show.
const ESCAPES = /\x1b\[[0-9;?]*[A-Za-z]/g;

/**
 * The filters search every line. Only the last matches are elements, until the user asks for earlier ones. While the
 * user has scrolled back, nothing moves: new lines wait until they return to the end.
 */
export function logsCard(signal, id, isLive) {
  const lines = [];
  let [after, taken, unfinished] = [0, 0, []];
  // The lines that match, of which those from `first` up to `drawn` are elements.
  let [found, first, drawn, following] = [[], 0, 0, true];
  // By step, its name in the narrow column.
  let names = new Map();
  const [controls, total, earlier, later] = [h(".controls"), h("span.muted.end"), h(".slot"), h(".slot")];
  // Progress bars change several times a second, which a screen reader should not announce.
  const [list, bars] = [h("div"), h(".unfinished", { "aria-live": "off" })];
  const scroller = h(".logs", { tabindex: 0, role: "log", "aria-label": "Logs", onscroll }, earlier, list, bars);
  const fromEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  const elements = (part) => fill(document.createDocumentFragment(), part.map(lineElement));

  const lineElement = ({ at, step, stream, text }) =>
    h(`.line.${stream}`, [
      h("time", clock(at)),
      h("span.step", { title: step }, names.get(shortName(step))),
      h("span", text.length > LONGEST ? `${text.slice(0, LONGEST)}…` : text),
    ]);

  function onscroll() {
    if (following !== fromEnd() < NEAR_END) draw((following = !following));
  }

  function draw() {
    const open = matching(unfinished);
    if (following) {
      const start = Math.max(first, found.length - WINDOW);
      for (; first < start; first++) list.firstChild?.remove();
      nameSteps([...found.slice(first), ...open]);
      list.append(elements(found.slice(Math.max(drawn, first))));
      drawn = found.length;
      patch(bars, open.map(lineElement));
    }
    const [matches, waiting] = [found.length + open.length, found.length - drawn];
    const none = h("p.muted", lines.length + unfinished.length ? "No line matches." : "Nothing was printed.");
    const toEnd = () => draw((following = true));
    total.textContent = plural(matches, "line");
    patch(earlier, first > 0 ? h("button.button", { onclick: showEarlier }, "Show earlier lines") : !matches && none);
    patch(later, waiting > 0 && h("button.button", { onclick: toEnd }, plural(waiting, "new line")));
    if (following) scroller.scrollTop = scroller.scrollHeight;
  }

  function showEarlier() {
    const [end, distance] = [first, fromEnd()];
    [first, following] = [Math.max(0, first - 5 * WINDOW), false];
    nameSteps([...found.slice(first, drawn), ...unfinished]);
    list.prepend(elements(found.slice(first, end)));
    draw();
    scroller.scrollTop += fromEnd() - distance;
  }

  function nameSteps(shown) {
    const steps = [...new Set(shown.map((line) => line.step))].map(shortName);
    if (steps.every((step) => names.has(step))) return;
    names = distinguished(steps, STEP_ROOM);
    for (const cell of list.querySelectorAll(".step")) patch(cell, names.get(shortName(cell.title)));
  }

  function filter() {
    const clear = iconButton("close", "Show every step", () => setParams({ step: "" }));
    patch(controls, [
      param("step") && h("span.focus", h("b", shortName(param("step"))), clear),
      segments("Stream", STREAMS, param("stream"), (stream) => setParams({ stream })),
    ]);
    [found, taken, first, drawn, following] = [matching(lines), lines.length, 0, 0, true];
    fill(list);
    draw();
  }

  follow(signal, {
    async load() {
      for (let more = true; more && !signal.aborted;) {
        const page = await get("ui/api/output", { run: id, after });
        for (const piece of page.pieces) {
          for (const text of piece.text.replace(ESCAPES, "").split("\n")) lines.push({ ...piece, text });
        }
        [after, more] = [page.pieces.at(-1)?.id ?? after, page.more];
        unfinished = page.unfinished.map((line) => ({ ...line, step: line.node_id }));
      }
      return [lines.length, unfinished];
    },
    show() {
      [found, taken] = [found.concat(matching(lines.slice(taken))), lines.length];
      draw();
    },
    fail: (error) => patch(earlier, errorNote(error)),
    again: () => (isLive() ? 0 : Infinity),
  });
  onQuery(signal, filter);
  onResize(scroller, signal, () => following && draw());
  filter();
  const search = filterBox(signal, "Search the logs", "q");
  return h("section.card", h("header", h("h2", "Logs"), total, later, controls, search), scroller);
}

function matching(lines) {
  const [step, stream, text] = [param("step"), param("stream"), param("q").toLowerCase()];
  return lines.filter(
    (line) =>
      (!step || line.step === step || line.step.startsWith(`${step}[`)) &&
      (!stream || line.stream === stream) &&
      (!text || line.text.toLowerCase().includes(text)),
  );
}
