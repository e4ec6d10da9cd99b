// Builds elements. Strings only ever become text nodes, so nothing from a project can be markup.

/** `h("a.chip", {href, onclick}, "text", child)`. Children may be nested in arrays; null, false and "" are skipped. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of shown(children)) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/**
 * A `fill` that alters the elements that are there to match the new ones, so that a click, the focus, a selection and
 * a scrolled place survive a refresh. Elements are paired in order by tag and classes, and by their `key` if they have
 * one. A `.slot` is drawn by its own code, so it is only ever paired with itself.
 */
export function patch(element, ...children) {
  const present = Map.groupBy([...element.childNodes].reverse(), identity);
  const wanted = shown(children).map((child) => {
    const fresh = child instanceof Node ? child : document.createTextNode(child);
    const old = present.get(identity(fresh))?.pop();
    if (old && old !== fresh) imitate(old, fresh);
    return old ?? fresh;
  });
  for (const unpaired of present.values()) for (const node of unpaired) node.remove();
  let next = element.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
  return element;
}

/** A `patch` for things drawn over and over. It builds nothing while `key` is the same. */
export function refill(element, key, build) {
  const text = JSON.stringify(key);
  if (element.shownFor !== text) patch(element, build());
  element.shownFor = text;
}

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

const identity = (node) =>
  node.classList?.contains("slot") ? node : `${node.nodeName}.${node.classList ?? ""} ${node.key ?? ""}`;

function imitate(old, fresh) {
  if (old instanceof Text) return old.data === fresh.data || (old.data = fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is the user's choice.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of [...(old.handlers ?? []), ...(fresh.handlers ?? [])]) old[name] = fresh[name];
  old.handlers = fresh.handlers;
  patch(old, [...fresh.childNodes]);
}

function build(element, classes, rest) {
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.handlers = Object.keys(attributes).filter((name) => name.startsWith("on"));
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "key") element.key = value;
    // A handler that returned false would cancel its event.
    else if (name.startsWith("on")) element[name] = (event) => void value(event);
    else if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("aria-")) value == null || element.setAttribute(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** Sizes a canvas in CSS pixels, sharp on any screen, and returns its cleared context. */
export function sized(canvas, width, height) {
  const ratio = Math.min(devicePixelRatio, 16000 / Math.max(width, height, 1));
  Object.assign(canvas, { width: Math.round(width * ratio), height: Math.round(height * ratio) });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return context;
}

/** The theme's colours by name, for drawing on a canvas. */
export function palette() {
  const style = getComputedStyle(document.documentElement);
  const known = {};
  return (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
}

export function onResize(element, signal, listener) {
  const observer = new ResizeObserver(listener);
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
}

export const isTyping = (event) => event.target.matches("input, select, textarea");
