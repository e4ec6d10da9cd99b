// Ranks nodes against what the user typed.

/** The nodes that match every word, the best first. */
export function matching(nodes, text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return [...nodes];
  const scored = [];
  for (const node of nodes) {
    const name = node.name.toLowerCase();
    const rest = [node.id, node.file, node.description, ...node.tags.map((tag) => tag.join("="))]
      .join(" ")
      .toLowerCase();
    const score = words.reduce((sum, word) => sum + cost(word, name, rest), name.length / 1000);
    if (score < Infinity) scored.push([score, node]);
  }
  return scored.sort((a, b) => a[0] - b[0]).map(([, node]) => node);
}

function cost(word, name, rest) {
  if (name.startsWith(word)) return 0;
  if (name.includes(word)) return 1;
  if (rest.includes(word)) return 2;
  let from = 0;
  for (const letter of word) if (!(from = name.indexOf(letter, from) + 1)) return Infinity;
  return 3;
}
