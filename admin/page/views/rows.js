// The row explorer: a task's rows by state, error and time, and the way to any one row.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { go } from "../state/address.js";
import { filterOf, rowsLink } from "../state/filter.js";
import { errorGroups } from "./error-groups.js";
import { lookup, noSuchTask } from "./lookup.js";
import { submitted } from "./parts.js";
import { rowList } from "./row-list.js";

/** @import { Filter } from "../state/filter.js" */
/** @import { Status, Task } from "../state/types.js" */

const periods = new Map([["", "at any time"], ["15m", "in the last 15 minutes"], ["1h", "in the last hour"], ["24h", "in the last day"]]);

/** @param {Status} status @param {URLSearchParams} params */
export function rows(status, params) {
  const filter = filterOf(params, status);
  const task = status.tasks.find(({ name }) => name === filter.task);
  if (!task) return noSuchTask(status, filter.task);
  return [
    lookup(status, task.name, (name) => rowsLink({ task: name, state: filter.state })),
    h("div.explorer", { key: "explorer" },
      h("div.stack", states(task, filter), errorGroups(filter)),
      h("section.card", { "aria-label": "Rows" }, search(filter), rowList(status, filter, params.get("after") ?? undefined))),
  ];
}

/** @param {Task} task @param {Filter} filter */
function states({ name, backlog }, filter) {
  /** @param {string | undefined} state @param {string} text @param {number} [n] */
  const choice = (state, text, n) => h("a", { href: rowsLink({ task: name, state }), "aria-current": state === filter.state },
    h("span.grow", text), n !== undefined && h("span.count", count(n)));
  return h("nav.card.choices.row-states", { "aria-label": "States" },
    choice("dead", "Dead", backlog?.dead),
    choice("waiting", "Waiting", backlog?.waiting),
    choice("running", "Running"),
    choice("blocked", "Blocked"),
    choice(undefined, "All four"));
}

/** @param {Filter} filter */
function search(filter) {
  const text = filter.exact ? "" : filter.error;
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    const { error, since } = submitted(event);
    const wanted = error || !filter.exact ? { error: error || undefined, exact: undefined } : {};
    go(rowsLink({ ...filter, ...wanted, since: since || undefined }));
  };
  const since = filter.since ?? "";
  const choices = new Map(periods).set(since, periods.get(since) ?? `in the last ${since}`);
  // The key resets the fields when the address changes.
  return h("form.row", { key: rowsLink(filter), role: "search", onsubmit },
    h("input.grow", { name: "error", type: "search", value: text, placeholder: "Search in errors", "aria-label": "Search in errors" }),
    filter.state === "dead" && h("select", { name: "since", chosen: since, "aria-label": "Time of death" },
      [...choices].map(([value, period]) => h("option", { value }, `Died ${period}`))),
    h("button", "Search"));
}
