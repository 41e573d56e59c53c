// The question before an action that is wide or cannot be undone.

import { draw, h } from "../lib/dom.js";

const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));

/**
 * @param {object} question
 * @param {string} question.title
 * @param {import("../lib/dom.js").Child} question.text
 * @param {string} question.verb The button that agrees.
 * @param {boolean} [question.grave] Whether the action cannot be undone.
 * @param {boolean} [question.withReason] Whether to offer a field for the reason.
 * @returns {Promise<{reason: string} | null>} Null unless the viewer agrees.
 */
export function confirm({ title, text, verb, grave, withReason }) {
  return new Promise((resolve) => {
    /** @param {SubmitEvent} event */
    const agree = (event) => {
      event.preventDefault();
      resolve({ reason: dialog.querySelector("input")?.value.trim() ?? "" });
      dialog.close();
    };
    dialog.replaceChildren();
    draw(dialog, [h("form", { onsubmit: agree },
      h("h3#question.user", title),
      h("div.soft.user", text),
      withReason && h("label.field", "Reason, for whoever finds it paused", h("input", { maxlength: 500 })),
      h("div.row.end",
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h(`button.solid.${grave ? "bad" : "info"}`, verb)))]);
    // The last question's close event may come after this one has opened.
    dialog.onclose = () => dialog.open || resolve(null);
    dialog.showModal();
  });
}
