// A cell for each partition key, on a canvas, so that hundreds of thousands cost no more than a picture.
import { h, onResize, palette, sized } from "../lib/dom.js";
import { STATES, strength } from "../lib/states.js";

const TALLEST = 380;
// Among very many keys, a failure needs more than its own pixel.
const MARKER = 6;

/** `show(keys, chosen)` takes `{label, state}` objects and the chosen label. */
export function keyGrid(signal, choose) {
  let [keys, marked, chosen, pitch, across] = [[], [], "", 1, 1];
  const canvas = h("canvas", { role: "img", "aria-label": "The state of each key", onpointermove: point });
  const tip = h(".tip", { hidden: true });
  const frame = h("div", canvas);
  canvas.addEventListener("click", (event) => keyAt(event) && choose(keyAt(event).label));
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));

  const corner = (place) => [(place % across) * pitch, Math.floor(place / across) * pitch];

  function keyAt({ offsetX, offsetY }) {
    const covers = ([x, y]) => offsetX >= x && offsetX < x + MARKER && offsetY >= y && offsetY < y + MARKER;
    const cell = Math.floor(offsetY / pitch) * across + Math.floor(offsetX / pitch);
    return keys[marked.find((place) => covers(corner(place))) ?? cell];
  }

  function point(event) {
    const key = keyAt(event);
    tip.hidden = !key;
    tip.textContent = key && `${key.label} · ${STATES[key.state][0]}`;
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }

  function paint() {
    const width = frame.clientWidth;
    if (!width) return;
    pitch = Math.max(1, Math.min(24, Math.floor(Math.sqrt((width * TALLEST) / keys.length))));
    across = Math.floor(width / pitch);
    const context = sized(canvas, across * pitch, Math.ceil(keys.length / across) * pitch + MARKER);
    const colour = palette();
    const side = pitch - (pitch > 12 ? 3 : pitch > 3 ? 1 : 0);
    for (let place = 0, length; place < keys.length; place += length) {
      const { state } = keys[place];
      // Cells with no gap between them are drawn a stretch at a time.
      for (length = 1; side === pitch && (place + length) % across && keys[place + length]?.state === state;) length++;
      Object.assign(context, { fillStyle: colour(state), globalAlpha: strength(state) });
      context.beginPath();
      context.roundRect(...corner(place), side * length, side, pitch > 12 ? 4 : 0);
      context.fill();
    }
    Object.assign(context, { fillStyle: colour("failed"), globalAlpha: 1 });
    marked = pitch < MARKER ? [...keys.keys()].filter((place) => keys[place].state === "failed") : [];
    if (marked.length > keys.length / 200) marked = [];
    for (const place of marked) context.fillRect(...corner(place), MARKER, MARKER);
    const place = chosen ? keys.findIndex((key) => key.label === chosen) : -1;
    Object.assign(context, { strokeStyle: colour("text"), lineWidth: 2 });
    if (place >= 0) context.strokeRect(...corner(place), Math.max(side, MARKER), Math.max(side, MARKER));
  }

  onResize(frame, signal, () => Math.floor(frame.clientWidth / pitch) === across || paint());
  addEventListener("themechange", paint, { signal });
  return {
    element: h(".key-grid", frame, tip),
    show(...shown) {
      [keys, chosen] = shown;
      paint();
    },
  };
}
