// Gives each box a column, so that edges point to the right.

/** Folding can make cycles. An edge that closes one is left pointing back. */
export function ranks(count, edges) {
  const order = sorted(count, edges);
  const position = new Int32Array(count);
  order.forEach((box, place) => (position[box] = place));
  const [above, below] = neighbours(
    count,
    edges.filter(([from, to]) => position[from] < position[to]),
  );
  const rank = new Int32Array(count);
  for (const box of order) for (const next of below[box]) rank[next] = Math.max(rank[next], rank[box] + 1);
  // A box with more edges out than in moves up to its nearest consumer, which shortens more edges than it stretches.
  for (const box of order.reverse()) {
    if (below[box].length > above[box].length) {
      rank[box] = below[box].reduce((least, next) => Math.min(least, rank[next]), Infinity) - 1;
    }
  }
  return rank;
}

export function neighbours(count, edges) {
  const [above, below] = [0, 1].map(() => Array.from({ length: count }, () => []));
  for (const [from, to] of edges) {
    above[to].push(from);
    below[from].push(to);
  }
  return [above, below];
}

/** Inputs first. When only cycles are left, the earliest box goes next. */
function sorted(count, edges) {
  const [above, below] = neighbours(count, edges);
  const waits = above.map((inputs) => inputs.length);
  const order = [...waits.keys()].filter((box) => !waits[box]);
  for (let done = 0, earliest = 0; done < count; done++) {
    if (done === order.length) {
      while (waits[earliest] <= 0) earliest++;
      waits[earliest] = 0;
      order.push(earliest);
    }
    for (const next of below[order[done]]) if (--waits[next] === 0) order.push(next);
  }
  return order;
}
