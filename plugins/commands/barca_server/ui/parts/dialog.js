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
