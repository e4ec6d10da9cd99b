// Ranks nodes against what the user typed.

/** The nodes that match every word, the best first. With `loosely`, a name matches if it has the letters in order. */
export function matching(nodes, text, { loosely = false } = {}) {
  // A tag is shown as "team: hr", which is one word here.
  const words = text.toLowerCase().replaceAll(/:\s+/g, ":").split(/\s+/).filter(Boolean);
  if (!words.length) return [...nodes];
  const scored = [];
  for (const node of nodes) {
    const name = node.name.toLowerCase();
    const tags = node.tags.flatMap((tag) => [tag.join("="), tag.join(":")]);
    const rest = [node.id, node.file, node.description, ...tags].join(" ").toLowerCase().replaceAll(/:\s+/g, ":");
    const score = words.reduce((sum, word) => sum + cost(word, name, rest, loosely), name.length / 1000);
    if (score < Infinity) scored.push([score, node]);
  }
  return scored.sort((a, b) => a[0] - b[0]).map(([, node]) => node);
}

function cost(word, name, rest, loosely) {
  if (name.startsWith(word)) return 0;
  if (name.includes(word)) return 1;
  if (rest.includes(word)) return 2;
  if (!loosely) return Infinity;
  let from = 0;
  for (const letter of word) if (!(from = name.indexOf(letter, from) + 1)) return Infinity;
  return 3;
}
