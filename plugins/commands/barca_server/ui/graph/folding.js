// Which boxes and edges the graph shows: a lineage or everything, with files or groups folded into one box each.
import { shortPaths } from "../lib/labels.js";

// Up to this many nodes fit a screen unfolded.
const READABLE = 80;

/** The node and those within `depth` edges above and below it, in the project's order. */
export function lineage(nodes, id, depth) {
  const kept = new Set([id]);
  for (const side of ["inputs", "consumers"]) {
    let frontier = [id];
    for (let level = 0; level < depth && frontier.length; level++) {
      frontier = frontier.flatMap((each) => nodes.get(each)[side]).filter((next) => !kept.has(next) && kept.add(next));
    }
  }
  return [...nodes.values()].filter((node) => kept.has(node.id));
}

/** The fold for when the user has chosen none. */
export function naturalFold(nodes, groups) {
  if (nodes.length <= READABLE) return "none";
  const sizes = ["group", "file"].map((by) => [by, folded(nodes, groups, by, new Set()).boxes.length]);
  const useful = sizes.filter(([, size]) => size > 1 && size < nodes.length);
  return (useful.find(([, size]) => size <= READABLE) ?? useful.sort((a, b) => a[1] - b[1])[0])?.[0] ?? "none";
}

/** A box is `{id, name, kind, nodes}`, and an edge a pair of places in `boxes`. Whatever is in `open` stays apart. */
export function folded(nodes, groups, by, open) {
  const parents = new Map(groups.flatMap((group) => group.members.map((member) => [member, group])));
  const names = by === "file" && shortPaths([...new Set(nodes.map((node) => node.file))]);
  const holderOf = (node) => {
    if (by === "file") return open.has(node.file) ? null : { id: node.file, name: names.get(node.file), kind: "file" };
    let holder = null;
    for (let group = parents.get(node.id); group && by === "group"; group = parents.get(group.id)) {
      if (!open.has(group.id))
        holder = { id: group.id, name: group.name, kind: "group", description: group.description };
    }
    return holder;
  };
  const byId = new Map();
  for (const node of nodes) {
    const holder = (!open.has(node.id) && holderOf(node)) || node;
    if (!byId.has(holder.id)) byId.set(holder.id, { ...holder, nodes: [] });
    byId.get(holder.id).nodes.push(node);
  }
  // Folding one node would only hide its name.
  const boxes = [...byId.values()].map((box) => (box.nodes.length > 1 ? box : { ...box.nodes[0], nodes: box.nodes }));
  const places = new Map(boxes.flatMap((box, place) => box.nodes.map((node) => [node.id, place])));
  const edges = new Map();
  for (const node of nodes) {
    for (const input of node.inputs) {
      const [from, to] = [places.get(input), places.get(node.id)];
      if (from !== undefined && from !== to) edges.set(from * boxes.length + to, [from, to]);
    }
  }
  return { boxes, edges: [...edges.values()], places };
}

export const isFold = (box) => box.nodes.length > 1;
