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
  for (const child of children.flat(Infinity)) if (child || child === 0) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** A `fill` for things drawn over and over. It leaves the element alone, with its focus, while `key` is the same. */
export function refill(element, key, build) {
  const text = JSON.stringify(key);
  if (element.shownFor !== text) fill(element, build());
  element.shownFor = text;
}

function build(element, classes, rest) {
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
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
