// What the graph draws on canvases: edges, boxes too far away to read, and the minimap.
import { palette, sized } from "../lib/dom.js";
import { strength } from "../lib/states.js";
import { HEIGHT } from "./layout.js";

export const MINIMAP = { width: 168, height: 104 };
// More edges than this in view are only haze, and slow to draw.
const MOST_EDGES = 1500;

/** The edges of the `lit` box stand out. With `far`, the boxes are drawn too. */
export function paintScene(canvas, camera, scene, lit, far) {
  const context = sized(canvas, camera.width, camera.height);
  const colour = palette();
  const { left, top, right, bottom } = camera.view;
  context.translate(camera.x, camera.y);
  context.scale(camera.scale, camera.scale);
  const inView = (path) =>
    path.some(({ x, width }) => x + width > left) &&
    path.some(({ x }) => x < right) &&
    path.some(({ y }) => y + HEIGHT > top) &&
    path.some(({ y }) => y < bottom);
  const [own, rest] = [[], []];
  scene.paths.forEach((path, edge) => inView(path) && (scene.edges[edge].includes(lit) ? own : rest).push(edge));
  // A power of two, so that the sample stays the same while the view moves.
  const stride = 2 ** Math.ceil(Math.log2(Math.max(1, rest.length / MOST_EDGES)));
  const pathOf = (edge) => scene.paths[edge];
  const crowded = rest.length > 150;
  context.globalAlpha = crowded ? (own.length ? 0.25 : 0.4) : 1;
  const sample = rest.filter((edge) => edge % stride === 0).map(pathOf);
  strokeEdges(context, sample, colour("edge"), (crowded ? 1 : 1.4) / camera.scale, !crowded && !far);
  context.globalAlpha = 1;
  strokeEdges(context, own.map(pathOf), colour("accent"), 1.7 / camera.scale, !far);
  if (!far) return;
  fillBoxes(context, scene, colour, 2 / camera.scale);
  context.globalAlpha = 1;
  if (lit >= 0) context.strokeRect(scene.corners[lit].x, scene.corners[lit].y, scene.corners[lit].width, HEIGHT);
}

/** Returns the scale that it was drawn at. */
export function paintMinimap(canvas, camera, scene) {
  const context = sized(canvas, MINIMAP.width, MINIMAP.height);
  const colour = palette();
  const { left, top, right, bottom } = camera.view;
  const scale = Math.min((MINIMAP.width - 12) / scene.width, (MINIMAP.height - 12) / scene.height);
  context.translate((MINIMAP.width - scene.width * scale) / 2, (MINIMAP.height - scene.height * scale) / 2);
  context.scale(scale, scale);
  fillBoxes(context, scene, colour, 1.5 / scale);
  Object.assign(context, { globalAlpha: 1, strokeStyle: colour("accent"), lineWidth: 1.5 / scale });
  context.strokeRect(left, top, right - left, bottom - top);
  return scale;
}

function fillBoxes(context, scene, colour, least) {
  scene.corners.forEach(({ x, y, width }, place) => {
    const { state, dimmed } = scene.boxes[place];
    Object.assign(context, { fillStyle: colour(state), globalAlpha: dimmed ? 0.12 : strength(state) });
    context.fillRect(x, y, Math.max(width, least), Math.max(HEIGHT, least));
  });
}

function strokeEdges(context, paths, colour, width, arrows) {
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: width });
  for (const path of paths) {
    context.beginPath();
    let [x, y] = [path[0].x + path[0].width, path[0].y + HEIGHT / 2];
    context.moveTo(x, y);
    for (const next of path.slice(1)) {
      const last = next === path.at(-1);
      const [toX, toY] = [next.x - (last && arrows ? 7 : 0), next.y + HEIGHT / 2];
      const bend = toX > x ? (toX - x) / 2 : next.width / 2;
      context.bezierCurveTo(x + bend, y, toX - bend, toY, toX, toY);
      [x, y] = [last ? toX : toX + next.width, toY];
      context.lineTo(x, y);
    }
    context.stroke();
    if (arrows) {
      context.beginPath();
      for (const [right, down] of [
        [6.5, 0],
        [-0.5, -3.6],
        [-0.5, 3.6],
      ])
        context.lineTo(x + right, y + down);
      context.fill();
    }
  }
}
