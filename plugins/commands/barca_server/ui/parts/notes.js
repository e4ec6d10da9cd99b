// What a page shows in place of content: nothing yet, nothing at all, or an error.
import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

export const loading = () => h(".loading", { role: "status" }, icon("spinner"), "Loading");

export const empty = (picture, title, ...body) =>
  h(".empty", h(".empty-icon", icon(picture)), h("h2", title), body.map(paragraph));

const paragraph = (part) => (typeof part === "string" ? h("p", prose(part)) : part);

/** A message of barca's, with what it quotes in backticks set as code. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));

export const errorNote = (error) =>
  h(
    ".note",
    { role: "alert", "data-state": "failed" },
    icon("alert"),
    h(
      "div",
      h("strong", error.message),
      error.remediation && h("p", prose(error.remediation)),
      traceback(error.traceback),
    ),
  );

export function traceback(text) {
  const line = (content) =>
    h(/^\s+File "/.test(content) ? "span.frame" : /^\S/.test(content) ? "b" : "span", `${content}\n`);
  return text && h("pre.traceback", text.trimEnd().split("\n").map(line));
}

const toasts = h(".toasts", { "aria-live": "polite" });

export function toast(...content) {
  const element = h(".toast", { onclick: () => element.remove() }, content);
  toasts.append(element);
  if (!toasts.isConnected) document.body.append(toasts);
  setTimeout(() => element.remove(), 7000);
}
