// What a run's steps print, as they print it.
import { get } from "../lib/api.js";
import { fill, h, refill } from "../lib/dom.js";
import { clock, plural } from "../lib/format.js";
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
// Colours and cursor moves, which only a terminal can show.
const ESCAPES = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** The filters search every line. Only the last matches are elements, until the user asks for earlier ones. */
export function logsCard(signal, id, isLive) {
  const lines = [];
  let [after, most, found, unfinished] = [0, WINDOW, [], []];
  const [controls, total, earlier] = [h(".controls"), h("span.muted.end"), h(".slot")];
  // Progress bars change several times a second, which a screen reader should not announce.
  const [list, bars] = [h("div"), h(".unfinished", { "aria-live": "off" })];
  const scroller = h(".logs", { tabindex: 0, role: "log", "aria-label": "Logs" }, earlier, list, bars);

  function add(fresh) {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    const [step, stream, text] = [param("step"), param("stream"), param("q").toLowerCase()];
    const matches = (line) =>
      (!step || line.step === step || line.step.startsWith(`${step}[`)) &&
      (!stream || line.stream === stream) &&
      (!text || line.text.toLowerCase().includes(text));
    const [kept, open] = [fresh.filter(matches), unfinished.filter(matches)];
    refill(bars, open, () => open.map(lineElement));
    found = found.concat(kept);
    list.append(fill(document.createDocumentFragment(), kept.slice(-most).map(lineElement)));
    while (list.childElementCount > most) list.firstChild.remove();
    total.textContent = plural(found.length + open.length, "line");
    const more = h("button.button", { onclick: () => redraw((most += 5 * WINDOW)) }, "Show earlier lines");
    fill(
      earlier,
      found.length > most
        ? more
        : !(found.length + open.length) &&
            h("p.muted", lines.length + unfinished.length ? "No line matches." : "Nothing was printed."),
    );
    if (atEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  function redraw() {
    const clear = iconButton("close", "Show every step", () => setParams({ step: "" }));
    refill(controls, [param("step"), param("stream")], () => [
      param("step") && h("span.focus", h("b", shortName(param("step"))), clear),
      segments("Stream", STREAMS, param("stream"), (stream) => setParams({ stream })),
    ]);
    found = [];
    fill(list);
    add(lines);
  }

  let taken = 0;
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
    show([length]) {
      add(lines.slice(taken, length));
      taken = length;
    },
    fail: (error) => fill(earlier, errorNote(error)),
    again: () => (isLive() ? 0 : Infinity),
  });
  onQuery(signal, () => {
    taken = lines.length;
    redraw();
  });
  redraw();
  const filter = filterBox("Search the logs", param("q"), (q) => setParams({ q }));
  return h("section.card", h("header", h("h2", "Logs"), total, controls, filter), scroller);
}

const lineElement = ({ at, step, stream, text }) =>
  h(`.line.${stream}`, [
    h("time", clock(at)),
    h("span.step", { title: step }, shortName(step)),
    h("span", text.length > LONGEST ? `${text.slice(0, LONGEST)}…` : text),
  ]);
