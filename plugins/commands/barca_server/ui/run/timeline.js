// When each node of a run was at work. Only the rows in view are elements.
import { fill, h, patch, refill } from "../lib/dom.js";
import { count, duration, plural, ticks } from "../lib/format.js";
import { param, setParams } from "../lib/route.js";
import { mark, segments } from "../parts/bits.js";
import { icon } from "../parts/icons.js";
import { isWarning } from "./failure.js";
import { shortName } from "./words.js";

const [ROW, ROWS_IN_VIEW] = [28, 13];
const ORDERS = [
  ["", "As started"],
  ["slowest", "Slowest first"],
];

/** `show(rows, seconds, live)` takes a run's timeline. A click chooses whose logs are shown. */
export function timelineChart() {
  let [rows, length, live] = [[], 1, false];
  const [axis, body] = [h(".track"), h("div")];
  const scroller = h(".lanes", { onscroll: draw, style: { maxHeight: `${ROW * (ROWS_IN_VIEW - 0.5)}px` } }, body);
  const share = (seconds) => `${(100 * Math.max(0, seconds)) / length}%`;
  const bar = (start, end, state) =>
    h("i", { "data-state": state, style: { left: share(start), width: share(end - start) } });
  const spent = ({ seconds, since }) => (since == null ? seconds : length - since);
  const order = h(".end");
  const reorder = (by) => {
    scroller.scrollTop = 0;
    setParams({ order: by });
  };
  // By row, so that the one under the pointer is not replaced between a press and its release.
  let shown = new Map();

  function lane(row, place) {
    const { id, steps, failed, attempts, spans, since, planned } = row;
    const stopped = since != null && !live;
    const choose = () => setParams({ step: param("step") === id ? "" : id });
    const element = shown.get(id) ?? h("button.lane", { title: id, onclick: choose });
    const notes = [
      stopped && "stopped",
      planned > 1 ? `${count(steps)} of ${plural(planned, "key")}` : steps > 1 && plural(steps, "key"),
      steps > 1 && failed && `${count(failed)} failed`,
      attempts > 1 && `${attempts} attempts`,
    ];
    const fault = isWarning(id) ? "warned" : "failed";
    const sign = stopped
      ? h("span.mark", { "data-state": "never_run", title: "Stopped" }, icon("stop"))
      : mark(since != null ? "running" : failed ? fault : "cached");
    Object.assign(element.style, { top: `${place * ROW}px`, height: `${ROW}px` });
    element.ariaPressed = param("step") === id;
    return patch(element, [
      h(".name", sign, h("span", shortName(id)), [h("small.muted", notes.filter(Boolean).join(", "))]),
      h(".track", since != null && bar(since, length, stopped ? "never_run" : "running"), [
        spans.map(([start, end, wrong]) => bar(start, end, wrong ? fault : "cached")),
      ]),
      h("span.muted", duration(spent(row))),
    ]);
  }

  function draw() {
    const first = Math.max(0, Math.floor(scroller.scrollTop / ROW) - 5);
    const sorted = param("order") === "slowest" ? rows.toSorted((a, b) => spent(b) - spent(a)) : rows;
    refill(
      order,
      [param("order"), rows.length > ROWS_IN_VIEW],
      () => rows.length > ROWS_IN_VIEW && segments("Order", ORDERS, param("order"), reorder),
    );
    const inView = sorted.slice(first, first + ROWS_IN_VIEW + 10);
    shown = new Map(inView.map((row, place) => [row.id, lane(row, first + place)]));
    const kept = new Set(shown.values());
    for (const element of [...body.children]) if (!kept.has(element)) element.remove();
    [...kept].forEach(
      (element, place) => body.children[place] === element || body.insertBefore(element, body.children[place]),
    );
  }

  return {
    element: h(".timeline", h(".lane.axis", h("span"), axis), scroller),
    order,
    draw,
    show(newRows, seconds, isLive) {
      [rows, length, live] = [newRows, Math.max(seconds, 1e-4), isLive];
      const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < ROW;
      body.style.height = `${rows.length * ROW}px`;
      // What is running now is at the end.
      if (atEnd && !param("order") && live) scroller.scrollTop = scroller.scrollHeight;
      fill(
        axis,
        ticks(length, 6).map((value) => h("span", { style: { left: share(value) } }, duration(value))),
      );
      draw();
    },
  };
}
