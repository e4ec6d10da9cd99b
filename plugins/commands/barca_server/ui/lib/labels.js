// Shortens names that would read alike, to the parts in which they differ.

// The characters kept at a text's start, and before and after each place where it parts from another.
const [START, BEFORE, AFTER] = [5, 3, 8];

/** A map from each text to itself or, if it is longer than `room`, to what tells it from the others. */
export function distinguished(texts, room) {
  const sorted = [...new Set(texts)].sort();
  // How much each has in common with the one before. With any other, that is the least of those between them.
  const shared = sorted.map((text, place) => (place ? commonStart(sorted[place - 1], text) : 0));
  const forks = sorted.map(() => new Set());
  for (const backwards of [false, true]) {
    let open = [];
    for (const place of backwards ? [...sorted.keys()].reverse() : sorted.keys()) {
      const length = shared[place + backwards] ?? 0;
      open = [...open.filter((fork) => fork < length), length];
      for (const fork of open) forks[place].add(fork);
    }
  }
  return new Map(sorted.map((text, place) => [text, text.length > room ? around(text, forks[place]) : text]));
}

/** A map from each path to as few of its last parts as no other path ends with. */
export function shortPaths(paths) {
  const ends = (path) => path.split("/").map((_, place, parts) => parts.slice(-place - 1).join("/"));
  const users = Map.groupBy([...new Set(paths)].flatMap(ends), (end) => end);
  const isEnough = (end) => users.get(end).length === 1 && end !== "__init__.py";
  return new Map(paths.map((path) => [path, ends(path).find(isEnough) ?? path]));
}

function commonStart(one, other) {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}

function around(text, forks) {
  // One that differs from its very start needs no help.
  if (Math.max(...forks) < START + BEFORE) return text;
  let [short, end] = [text.slice(0, START), START];
  for (const fork of [...forks].filter((each) => each >= START).sort((a, b) => a - b)) {
    const start = Math.max(end, fork - BEFORE);
    short += `${start > end ? "…" : ""}${text.slice(start, fork + AFTER)}`;
    end = fork + AFTER;
  }
  return (end < text.length ? `${short}…` : short).toWellFormed();
}
