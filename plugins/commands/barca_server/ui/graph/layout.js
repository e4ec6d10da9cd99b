// A layered layout: columns by rank, lanes for edges that skip columns, few crossings, and boxes level with their kin.
import { neighbours, ranks } from "./ranks.js";

export const HEIGHT = 56;
const [COLUMN_GAP, ROW_GAP, LANE] = [40, 26, 16];
// Lanes cost time and height, so past this many the remaining long edges are drawn straight.
const MOST_LANES = 20000;
const [SWEEPS, TALLEST] = [8, 32];

/** From the least width of each box: its corner and width, the places that each edge passes, and the size of it all. */
export function layout(widths, edges) {
  const count = widths.length;
  const widest = (items) => items.reduce((most, item) => Math.max(most, widths[item] ?? 0), 0);
  const rank = [...ranks(count, edges)];
  const { links, routes } = withLanes(rank, edges);
  const [above, below] = neighbours(rank.length, links);
  const columns = [];
  const loose = [];
  rank.forEach((column, item) => {
    if (above[item].length || below[item].length) (columns[column] ??= []).push(item);
    else loose.push(item);
  });
  const filled = columns.filter(Boolean);
  // A rank with too many boxes for one column is staggered over several.
  const tallest = Math.max(TALLEST, 1.3 * Math.sqrt(count));
  const spreads = columns.map((column) => Math.ceil(column.filter((item) => item < count).length / tallest) || 1);
  const size = (item) => (item < count ? HEIGHT + ROW_GAP : LANE) / spreads[rank[item]];
  const middle = new Float64Array(rank.length);
  untangle(filled, above, below, middle);
  level(filled, above, below, middle, size);

  // Many edges need room to be told apart.
  const room = Math.min(300, 0.7 * Math.max(0, links.length / filled.length - 20 || 0));
  const top = filled.reduce((least, column) => Math.min(least, middle[column[0]]), Infinity);
  const corners = [];
  let left = 0;
  columns.forEach((column, number) => {
    const width = widest(column);
    const pitch = width + COLUMN_GAP;
    let boxes = 0;
    for (const item of column) {
      corners[item] = {
        x: left + (item < count ? boxes++ % spreads[number] : 0) * pitch,
        y: middle[item] - top,
        width,
      };
    }
    left += spreads[number] * pitch + room;
  });
  const bottom = filled.reduce((most, column) => Math.max(most, corners[column.at(-1)].y + HEIGHT + 2 * ROW_GAP), 0);
  // Boxes with no edges go in a grid underneath, since one column of them could be thousands tall.
  const across = Math.max(filled.length, Math.ceil(Math.sqrt(loose.length / 2)));
  const width = widest(loose);
  loose.forEach((item, place) => {
    corners[item] = {
      x: (place % across) * (width + COLUMN_GAP),
      y: bottom + Math.floor(place / across) * (HEIGHT + ROW_GAP),
      width,
    };
  });
  return {
    corners: corners.slice(0, count),
    paths: routes.map((route) => route.map((item) => corners[item])),
    width: corners.reduce((most, at) => Math.max(most, at.x + at.width), 0),
    height: corners.reduce((most, { y }) => Math.max(most, y), 0) + HEIGHT,
  };
}

/** Adds to `rank` an item for each column that an edge skips. Edges into the same box share their lanes. */
function withLanes(rank, edges) {
  const lanes = new Map();
  const links = [];
  const routes = edges.map(([from, to]) => {
    const route = [to];
    const forward = rank[from] < rank[to];
    for (let column = rank[to] - 1; column > rank[from]; column--) {
      const key = `${to} ${column}`;
      if (!lanes.has(key)) {
        if (lanes.size >= MOST_LANES) break;
        lanes.set(key, rank.push(column) - 1);
        links.push([lanes.get(key), route.at(-1)]);
      }
      route.push(lanes.get(key));
    }
    links.push(forward ? [from, route.at(-1)] : [to, from]);
    return [from, ...route.reverse()];
  });
  return { links, routes };
}

/** Sorts each column by where its items' neighbours are, back and forth. */
function untangle(columns, above, below, place) {
  const number = (column) => column.forEach((item, row) => (place[item] = (row + 0.5) / column.length));
  columns.forEach(number);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const side = sweep % 2 ? below : above;
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      const pull = new Map(column.map((item) => [item, mean(side[item], place) ?? place[item]]));
      number(column.sort((a, b) => pull.get(a) - pull.get(b)));
    }
  }
}

/** Moves each item towards its neighbours' height, keeping its column's order and gaps. */
function level(columns, above, below, middle, size) {
  for (const column of columns) settle(column, () => 0, middle, size);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      // The slight pull to the axis keeps a long graph from drifting up or down.
      settle(column, (item) => 0.9 * mean(above[item].concat(below[item]), middle), middle, size);
    }
  }
  // A chain is easier to follow when it is dead straight, and an edge that is nearly straight looks like a slip.
  const isChained = (item) => above[item].length === 1 && below[above[item][0]].length === 1;
  const guide = (item) => above[item].find((input) => isChained(item) || Math.abs(middle[input] - middle[item]) < LANE);
  for (const column of columns) settle(column, (item) => middle[guide(item) ?? item], middle, size);
}

/** The heights nearest to the wishes with no overlap: items that collide are pooled, and move as one. */
function settle(column, wish, middle, size) {
  const pools = [];
  let stacked = 0;
  const offsets = column.map((item) => (stacked += size(item)) - size(item) / 2);
  column.forEach((item, row) => {
    let pool = { sum: wish(item) - offsets[row], items: 1 };
    while (pools.length && pools.at(-1).sum / pools.at(-1).items > pool.sum / pool.items) {
      const last = pools.pop();
      pool = { sum: pool.sum + last.sum, items: pool.items + last.items };
    }
    pools.push(pool);
  });
  let row = 0;
  for (const { sum, items } of pools) {
    for (const end = row + items; row < end; row++) middle[column[row]] = Math.round(sum / items + offsets[row]);
  }
}

const mean = (items, value) => (items.length ? items.reduce((sum, item) => sum + value[item], 0) / items.length : null);
