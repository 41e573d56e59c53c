// The bar above the explorer and a story: which task, and which row.

import { h } from "../lib/dom.js";
import { go, link } from "../state/address.js";
import { empty, submitted } from "./parts.js";

/** @import { Status } from "../state/types.js" */

/**
 * @param {Status} status
 * @param {string} task
 * @param {(task: string) => string} linkFor Where choosing another task leads.
 */
export function lookup(status, task, linkFor) {
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => go(linkFor(target.value));
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    go(link("row", { task, key: submitted(event).key }));
    event.target.reset();
  };
  return h("div.lookup", { key: "lookup" },
    h("label.field", "Task", h("select", { onchange, chosen: task }, status.tasks.map(({ name }) => h("option", { key: name, value: name }, name)))),
    h("form", { onsubmit },
      h("label.field.grow", "What happened to a row?",
        h("input", { name: "key", required: true, placeholder: "Its key, such as 117", autocomplete: "off", "aria-label": "Key" })),
      h("button.solid.info", "Look up")));
}

/** For an address that names a task which is not here. @param {Status} status @param {string} name */
export function noSuchTask({ tasks }, name) {
  return h("div.card", empty(`This process runs no task named “${name}”. `,
    tasks.length > 0 && h("a", { href: link("overview") }, "See its tasks")));
}
