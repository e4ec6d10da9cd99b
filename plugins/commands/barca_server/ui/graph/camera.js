// Pans and zooms a view of the graph, by pointer, wheel and keys.

const [NEAREST, MARGIN] = [2, 28];
const NUDGES = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };

/** A point of the graph appears at `point * scale + (x, y)`. */
export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  // Until the user moves it, a fitted view follows the window's size.
  fitted = false;
  // The size of the graph.
  world = { width: 1, height: 1 };

  /** `tapped` gets a click that was no drag. */
  constructor(surface, moved, tapped) {
    Object.assign(this, { surface, moved });
    this.#followPointers(tapped);
    surface.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    surface.addEventListener("keydown", (event) => this.#key(event));
  }

  get width() {
    return this.surface.clientWidth;
  }

  get height() {
    return this.surface.clientHeight;
  }

  get fitting() {
    const across = Math.max(1, this.width - 2 * MARGIN) / this.world.width;
    return Math.min(1.05, across, Math.max(1, this.height - 4 * MARGIN) / this.world.height);
  }

  fit() {
    this.centre(this.world.width / 2, this.world.height / 2, this.fitting);
    this.fitted = true;
  }

  centre(x, y, scale = this.scale) {
    this.#move(this.width / 2 - x * scale, this.height / 2 - y * scale, scale);
  }

  pan(right, down) {
    this.#move(this.x + right, this.y + down, this.scale);
  }

  zoom(factor, [x, y] = [this.width / 2, this.height / 2]) {
    const scale = Math.min(NEAREST, Math.max(Math.min(this.fitting, 0.3, this.scale), this.scale * factor));
    const ratio = scale / this.scale;
    this.#move(x - (x - this.x) * ratio, y - (y - this.y) * ratio, scale);
  }

  /** The point of the graph under the pointer. */
  pointOf(event) {
    const [x, y] = this.#local(event);
    return { x: (x - this.x) / this.scale, y: (y - this.y) / this.scale };
  }

  /** The part of the graph that is in view. */
  get view() {
    const [left, top] = [-this.x / this.scale, -this.y / this.scale];
    return { left, top, right: left + this.width / this.scale, bottom: top + this.height / this.scale };
  }

  #move(x, y, scale) {
    Object.assign(this, { x, y, scale, fitted: false });
    this.moved();
  }

  #local({ clientX, clientY }) {
    const { left, top } = this.surface.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #followPointers(tapped) {
    const down = new Map();
    let travelled = 0;
    const listen = (type, listener) => this.surface.addEventListener(type, listener);
    listen("pointerdown", (event) => {
      if (event.button === 0) down.set(event.pointerId, this.#local(event));
      travelled = 0;
    });
    listen("pointermove", (event) => {
      if (!event.buttons) down.delete(event.pointerId);
      if (!down.has(event.pointerId)) return;
      const [before, now] = [down.get(event.pointerId), this.#local(event)];
      const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
      down.set(event.pointerId, now);
      travelled += distance(before, now);
      if (travelled <= 4) return;
      this.surface.setPointerCapture(event.pointerId);
      if (other) this.zoom(distance(now, other) / (distance(before, other) || 1), other);
      else this.pan(now[0] - before[0], now[1] - before[1]);
    });
    for (const type of ["pointerup", "pointercancel"]) listen(type, (event) => down.delete(event.pointerId));
    // A click made with the keyboard has no detail.
    listen("click", (event) => (travelled <= 4 || !event.detail) && tapped(event));
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(-event.deltaX, 0);
    else
      this.zoom(Math.exp(-Math.max(-0.3, Math.min(0.3, pixels * (event.ctrlKey ? 0.01 : 0.002)))), this.#local(event));
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in NUDGES) this.pan(...NUDGES[event.key]);
    else if ("+=-".includes(event.key)) this.zoom(event.key === "-" ? 0.8 : 1.25);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
