// Python source and diffs, coloured.
import { h } from "../lib/dom.js";

const KEYWORDS =
  "and as assert async await break class continue def del elif else except finally for from global if import in is " +
  "lambda nonlocal not or pass raise return try while with yield None True False";
const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<string>(?:\b[rbfuRBFU]{1,2})?(?:"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'))/,
    /(?<name>^[ \t]*@[\w.]+|(?<=\b(?:def|class) )\w+)/,
    new RegExp(`(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`),
    /(?<number>\b\d[\w.]*)/,
  ]
    .map((part) => part.source)
    .join("|"),
  "gm",
);
// A huge literal is not worth an element for each of its items.
const MOST_COLOURED = 50000;

/** With `firstLine`, the lines are numbered from it. */
export function code(text, firstLine) {
  const numbers = firstLine && text.split("\n").map((_, place) => firstLine + place);
  return h(".code", numbers && h("pre.numbers", { "aria-hidden": true }, numbers.join("\n")), h("pre", coloured(text)));
}

/** A unified diff, whose first two lines name its sides. */
export function diff(text) {
  const looks = { "+": "ins", "-": "del", "@": "span.gap" };
  const lines = text.split("\n").slice(3);
  const row = (line) => h(looks[line[0]] ?? "span", line[0] === "@" ? "⋯" : [h("i", line[0]), coloured(line.slice(1))]);
  return h(".code", h("pre.diff", lines.map(row)));
}

function coloured(text) {
  const parts = [];
  let end = 0;
  for (const found of text.slice(0, MOST_COLOURED).matchAll(TOKEN)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    parts.push(text.slice(end, found.index), h(`span.${kind}`, found[0]));
    end = found.index + found[0].length;
  }
  return [...parts, text.slice(end)];
}
