// Shows a laid-out graph. Only the boxes in view are elements, and none are from far away, so size costs little.
import { h, onResize, refill } from "../lib/dom.js";
import { STATES, tally } from "../lib/states.js";
import { iconButton } from "../parts/bits.js";
import { Camera } from "./camera.js";
import { cardContent, fittingSize } from "./card.js";
import { isFold } from "./folding.js";
import { HEIGHT } from "./layout.js";
import { MINIMAP, paintMinimap, paintScene } from "./painting.js";

// The scales below which a box shows only its name, and only its colour.
const [COMPACT, FAR] = [0.64, 0.24];

/** `select` gets a box or nothing, and `open` a box that was double-clicked. */
export function graphStage(signal, { select, open }) {
  let scene = { boxes: [], edges: [], corners: [], paths: [], width: 1, height: 1 };
  let [selected, hovered, frame, minimapScale] = [-1, -1, 0, 1];
  let firstOfTwo = null;
  const cards = new Map();
  const canvas = h("canvas");
  const layer = h(".cards");
  const surface = h(".surface", { tabindex: 0, role: "group", "aria-label": "Graph" }, canvas, layer);
  const minimap = h("canvas.minimap", { onpointerdown: jump, onpointermove: jump });
  const camera = new Camera(surface, redraw, tap);
  const zoom = h(".zoom", [
    iconButton("plus", "Zoom in", () => camera.zoom(1.4)),
    iconButton("minus", "Zoom out", () => camera.zoom(1 / 1.4)),
    iconButton("fit", "Fit to the window", () => camera.fit()),
  ]);

  surface.addEventListener("pointermove", (event) => event.buttons || hover(placeAt(event)));
  surface.addEventListener("pointerleave", () => hover(-1));
  for (const type of ["mousedown", "click"]) addEventListener(type, secondClick, { signal, capture: true });
  addEventListener("themechange", redraw, { signal });
  onResize(surface, signal, () => (staysFitted() ? camera.fit() : redraw()));

  // Names that can be read are not given up for the sake of fitting.
  const staysFitted = () => camera.fitted && (camera.fitting >= FAR || camera.scale < FAR);

  function tap(event) {
    if (event.detail >= 2) return;
    firstOfTwo = scene.boxes[placeAt(event)];
    select(firstOfTwo);
  }

  // The first click of two opens the panel, which may move the box or cover it. The second counts wherever it lands.
  function secondClick(event) {
    if (event.detail < 2) firstOfTwo = null;
    if (!firstOfTwo) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.type === "click" && event.detail === 2) open(firstOfTwo);
  }

  function placeAt(event) {
    const card = event.target.closest(".box");
    if (card) return card.place;
    const { x, y } = camera.pointOf(event);
    return scene.corners.findIndex((at) => x >= at.x && x <= at.x + at.width && y >= at.y && y <= at.y + HEIGHT);
  }

  function hover(place) {
    if (place === hovered) return;
    hovered = place;
    surface.title = scene.boxes[place]?.id ?? "";
    redraw();
  }

  function jump({ buttons, offsetX, offsetY }) {
    const [right, down] = [offsetX - MINIMAP.width / 2, offsetY - MINIMAP.height / 2];
    if (buttons) camera.centre(scene.width / 2 + right / minimapScale, scene.height / 2 + down / minimapScale);
  }

  function redraw() {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      if (!signal.aborted) draw();
    });
  }

  function draw() {
    const { left, top, right, bottom } = camera.view;
    const far = camera.scale < FAR;
    paintScene(canvas, camera, scene, hovered >= 0 ? hovered : selected, far);
    minimap.hidden = left <= 0 && top <= 0 && right >= scene.width && bottom >= scene.height;
    if (!minimap.hidden) minimapScale = paintMinimap(minimap, camera, scene);
    layer.style.transform = `translate(${Math.round(camera.x)}px, ${Math.round(camera.y)}px) scale(${camera.scale})`;
    layer.className = camera.scale < COMPACT ? "cards compact" : "cards";
    layer.style.setProperty("--name-size", Math.min(34, Math.round(11.5 / camera.scale)));
    const wanted = new Set();
    scene.corners.forEach(({ x, y, width }, place) => {
      if (!far && x + width > left && x < right && y + HEIGHT > top && y < bottom) wanted.add(drawCard(place));
    });
    for (const [id, card] of cards) if (!wanted.has(card) && cards.delete(id)) card.remove();
  }

  function drawCard(place) {
    const [box, { x, y, width }] = [scene.boxes[place], scene.corners[place]];
    if (!cards.has(box.id)) cards.set(box.id, layer.appendChild(h("button.box", { "data-id": box.id })));
    const card = cards.get(box.id);
    if (card.scene === scene) return card;
    Object.assign(card, {
      scene,
      place,
      ariaPressed: place === selected,
      ariaLabel: `${box.name}: ${STATES[box.state][0]}`,
    });
    Object.assign(card.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${HEIGHT}px` });
    card.style.setProperty("--fitting-size", fittingSize(box, width));
    card.dataset.state = box.state;
    card.classList.toggle("fold", isFold(box));
    card.classList.toggle("dimmed", box.dimmed);
    refill(card, [{ ...box, nodes: 0 }, tally(box.nodes)], () => cardContent(box));
    return card;
  }

  return {
    element: h(".stage", surface, zoom, minimap),

    /** With `moved`, the layout is new, so the view starts afresh. */
    show(next, place, moved) {
      const chosen = place !== selected;
      [scene, selected, camera.world] = [next, place, next];
      const at = scene.corners[selected];
      if (moved) {
        hovered = -1;
        // A long chain, fitted whole, would be a thread.
        const thread = scene.height * camera.fitting < 30 && camera.fitting < FAR;
        if (at && camera.fitting < FAR) camera.centre(at.x + at.width / 2, at.y + HEIGHT / 2, 0.8);
        else if (thread) camera.centre(camera.width / 2 / 0.8 - 40, scene.height / 2, 0.8);
        else camera.fit();
      } else if (staysFitted()) {
        camera.fit();
      } else if (at && chosen) {
        const { left, top, right, bottom } = camera.view;
        const hidden = at.x < left || at.x + at.width > right || at.y < top || at.y + HEIGHT > bottom;
        if (hidden) camera.centre(at.x + at.width / 2, at.y + HEIGHT / 2);
      }
      redraw();
    },
  };
}
