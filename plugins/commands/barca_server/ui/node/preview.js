// The start of a node's result.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural, shapeText } from "../lib/format.js";
import { onPulse, pulse } from "../lib/live.js";
import { onProject, project } from "../lib/project.js";
import { nodeActions } from "../parts/actions.js";
import { card, table } from "../parts/bits.js";
import { empty, errorNote, loading } from "../parts/notes.js";
import { keyed } from "../parts/waiting.js";

/** With `key`, of that key, and with its own buttons. */
export function previewCard(signal, id, key) {
  let [attempt, mayRetry] = [0, () => false];
  // Each preview starts a worker, so it is fetched again only when this node has changed, or the server is back.
  const [element, update] = keyed(signal, () => {
    const { last, cache, keys } = project.nodes.get(id) ?? {};
    return JSON.stringify([last, cache?.state, !project.running.has(id) && keys, attempt]);
  });
  const load = (own) => {
    const { server } = pulse;
    const failed = (error) => {
      mayRetry = () => error.unreachable || pulse.server !== server;
      return errorNote(error);
    };
    mayRetry = () => false;
    get("ui/api/preview", { node: id, key })
      .then((reply) => render(reply, id, key), failed)
      .then((content) => own.aborted || element.replaceChildren(content));
    return element.firstChild ?? card(h("h2", "Result"), loading());
  };
  onProject(signal, () => update(load));
  onPulse(signal, () => {
    if (pulse.error || !mayRetry()) return;
    attempt++;
    update(load);
  });
  return element;
}

function render({ label, partition, result, current, value }, id, key) {
  const title = [
    h("h2", "Result"),
    label && h("code.pill", label),
    result && !current && h("span.badge", { "data-state": "stale" }, "Out of date"),
    h("span.muted.end", result && `${shapeText(result.shape)} · ${result.format} · ${bytes(result.size_bytes)}`),
    key && project.nodes.has(id) && nodeActions(project.nodes.get(id), partition),
  ];
  if (!result) return card(title, empty("dashed", "No result yet", "It appears here once this has run."));
  if (!value) return card(title, empty("file", "Too large to preview", "`barca get NAME -o value` prints all of it."));
  const { shape } = result;
  // Rows carry the columns' names, so those of an empty table are only in its shape.
  if (shape.rows === 0 && shape.columns?.length) {
    return card(title, rowsTable({ columns: shape.columns.map(({ name }) => name), rows: [] }, shape));
  }
  const start = value.rows ? rowsTable(value, value.files ? {} : shape) : h("pre.value", value.text);
  const isOneImage = value.images?.[0][0] === "" && !value.files;
  const files = value.files && filesTable(value.files, shape);
  return card(title, value.images && gallery(value.images), !isOneImage && start, files);
}

function gallery(images) {
  const figure = ([name, src]) => h("figure", h("img", { src, alt: name || "The result" }), h("figcaption", name));
  return h(".gallery", images.map(figure));
}

function filesTable(files, { rows: total }) {
  const row = ([name, size]) => h("tr", h("td", h("span.cell", name)), h("td", h("span.cell.right", bytes(size))));
  return [
    h(".rows", table(["File", h("span.cell.right", "Size")], files.map(row))),
    total > files.length && h("footer", `Showing the first ${count(files.length)} of ${plural(total, "file")}`),
  ];
}

function rowsTable({ columns, rows }, shape) {
  const types = new Map(shape.columns?.map(({ name, type }) => [name, type]));
  const numeric = columns.map((name) => /^(u?int|float|double|decimal)/i.test(types.get(name) ?? ""));
  const look = (place) => (numeric[place] ? "span.cell.right" : "span.cell");
  const titles = columns.map((name, place) => h(look(place), name, h("small", types.get(name))));
  const content = (text) => text?.replaceAll("\n", "↵") ?? h("i.muted", "null");
  const cell = (text, place) => h("td", h(look(place), { title: text?.length > 30 && text }, content(text)));
  const hidden = [
    shape.rows > rows.length && `first ${count(rows.length)} of ${plural(shape.rows, "row")}`,
    shape.columns?.length > columns.length && `first ${plural(columns.length, "column")}`,
  ].filter(Boolean);
  return [
    h(
      ".rows",
      table(
        titles,
        rows.map((row) => h("tr", row.map(cell))),
      ),
    ),
    rows.length === 0 && h("footer", "No rows"),
    hidden.length > 0 && h("footer", `Showing the ${hidden.join(" and the ")}`),
  ];
}
