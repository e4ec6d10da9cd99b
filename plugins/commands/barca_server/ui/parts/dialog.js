// Modal dialogs.
import { h } from "../lib/dom.js";

export function openDialog(look, label, ...content) {
  const dialog = h(`dialog.${look}`, { "aria-label": label, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function confirmed(question, effect, verb) {
  const buttons = [
    h("button.button", { value: "" }, "Not now"),
    h("button.button.primary", { value: "yes", autofocus: true }, verb),
  ];
  const form = h("form", { method: "dialog" }, h("h2", question), h("p", effect), h(".buttons", buttons));
  const dialog = openDialog("question", question, form);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/** The lines that the user has written, without the empty ones, or null. */
export function askedLines(question, hint, verb, lines) {
  const text = h("textarea", { "aria-label": question, rows: 5, spellcheck: "false", autofocus: true });
  text.value = lines.join("\n");
  const buttons = [h("button.button", { value: "" }, "Not now"), h("button.button.primary", { value: "yes" }, verb)];
  const form = h("form", { method: "dialog" }, h("h2", question), h("p", hint), text, h(".buttons", buttons));
  const dialog = openDialog("question", question, form);
  const answer = () => (dialog.returnValue === "yes" ? text.value.split("\n").filter((line) => line.trim()) : null);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(answer())));
}
