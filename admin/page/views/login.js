// The form that asks for the token.

import { h } from "../lib/dom.js";
import { enterToken, session } from "../state/session.js";
import { submitted } from "./parts.js";

export function login() {
  return h("form#login.card", { onsubmit: (/** @type {SubmitEvent} */ event) => enterToken(submitted(event).token.trim()) }, h("div",
    h("h3", h("label", { for: "token" }, "Admin token")),
    h("p.soft", "Enter the token from this instance's admin config. It is kept until you close this tab."),
    h("input#token", {
      name: "token", type: "password", autocomplete: "current-password", required: true,
      pattern: " *[!-~]+ *", title: "ASCII characters, without spaces",
    }),
    session.token && h("p.bad.toned", { role: "alert" }, "That token was refused. Use the one this instance was started with."),
    h("button.solid.info", "Open")));
}
