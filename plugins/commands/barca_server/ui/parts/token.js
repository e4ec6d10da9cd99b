// Asks for the server's token.
import { h } from "../lib/dom.js";
import { openDialog } from "./dialog.js";

let asking = null;

/** Requests that are refused together share one question. */
export function askForToken(refused) {
  // A header can't carry other characters.
  const input = h("input", { type: "password", "aria-label": "Token", required: true, pattern: "[ -~]+" });
  const form = h("form", { method: "dialog" }, [
    h("h2", "This server needs its token"),
    h("p", refused ? "That token was refused. Try again." : "It is kept in this tab until you close it."),
    input,
    h(".buttons", h("button.button.primary", "Continue")),
  ]);
  return (asking ??= new Promise((resolve) => {
    openDialog("question", "Token", form).addEventListener("close", () => {
      asking = null;
      resolve(input.validity.valid ? input.value.trim() : "");
    });
  }));
}
