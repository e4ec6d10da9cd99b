// Source and diffs, coloured as Python or, by the name of their file, as SQL.
import { h } from "../lib/dom.js";

const keywords = (words) => new RegExp(`(?<keyword>\\b(?:${words.replaceAll(" ", "|")})\\b)`);
const anyOf = (flags, ...parts) => new RegExp(parts.map((part) => part.source).join("|"), flags);
const NUMBER = /(?<number>\b\d[\w.]*)/;
const PYTHON = anyOf(
  "gm",
  /(?<comment>#.*)/,
  /(?<string>(?:\b[rbfuRBFU]{1,2})?(?:"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'))/,
  /(?<name>^[ \t]*@[\w.]+|(?<=\b(?:def|class) )\w+)/,
  keywords(
    "and as assert async await break class continue def del elif else except finally for from global if import in is " +
      "lambda nonlocal not or pass raise return try while with yield None True False",
  ),
  NUMBER,
);
const SQL = anyOf(
  "gi",
  /(?<comment>--.*|\/\*[^]*?\*\/)/,
  /(?<string>'[^']*')/,
  /(?<name>"[^"\n]*"|\$\w+(?:\.\w+)*)/,
  keywords(
    "all and as asc between by case cross desc distinct else end except exists from full group having in inner " +
      "intersect is join left like limit not null on or order outer over partition qualify right select then union " +
      "using when where with",
  ),
  NUMBER,
);
// A huge literal is not worth an element for each of its items.
const MOST_COLOURED = 50000;

/** `place` is a file, or "file:name". With `firstLine`, the lines are numbered from it. */
export function code(text, place = "", firstLine = 0) {
  const numbers = firstLine > 0 && text.split("\n").map((_, line) => firstLine + line);
  return h(
    ".code",
    numbers && h("pre.numbers", { "aria-hidden": true }, numbers.join("\n")),
    h("pre", coloured(text, place)),
  );
}

/** A unified diff, whose first two lines name its sides. */
export function diff(text, place) {
  const looks = { "+": "ins", "-": "del", "@": "span.gap" };
  const lines = text.split("\n").slice(3);
  const row = (line) =>
    h(looks[line[0]] ?? "span", line[0] === "@" ? "⋯" : [h("i", line[0]), coloured(line.slice(1), place)]);
  return h(".code", h("pre.diff", lines.map(row)));
}

function coloured(text, place) {
  const parts = [];
  let end = 0;
  for (const found of text.slice(0, MOST_COLOURED).matchAll(/\.sql(:|$)/.test(place) ? SQL : PYTHON)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    parts.push(text.slice(end, found.index), h(`span.${kind}`, found[0]));
    end = found.index + found[0].length;
  }
  return [...parts, text.slice(end)];
}
