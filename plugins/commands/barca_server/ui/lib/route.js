// The address holds all that a page shows, as #/section/id?query, so any view can be shared.

export function route() {
  const [, section, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  return { section: section || "graph", id: decoded(id), query: new URLSearchParams(query) };
}

export const param = (name) => route().query.get(name) ?? "";

export function href(section, id = "", values = {}) {
  const path = id && `/${encodeURIComponent(id)}`;
  return `#/${section}${path}${queryText(values)}`.replaceAll("%3A", ":").replaceAll("%2F", "/");
}

/** "?a=1&b=2", without the empty values. An array repeats its name. */
export function queryText(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text && `?${text}`;
}

/** Changes part of the query. Only with `remember` does Back undo it. */
export function setParams(changes, { remember = false } = {}) {
  const { section, id, query } = route();
  const now = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  history[remember ? "pushState" : "replaceState"](null, "", href(section, id, { ...now, ...changes }));
  dispatchEvent(new Event("querychange"));
}

export const onQuery = (signal, listener) => addEventListener("querychange", listener, { signal });

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
