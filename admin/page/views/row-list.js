// A page of rows. It holds still until it is refreshed, so that a click always meets the row that was seen.

import { h } from "../lib/dom.js";
import { plural, sum } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";
import { forgetOutcomes } from "../state/actions.js";
import { groupsOf, pageSize, rowsLink, rowsOf } from "../state/filter.js";
import { outdateAnswers } from "../state/remote.js";
import { allButton, listPlace, mended, oneButton, remedies, rowPlace, someButton } from "./mend.js";
import { button, empty, fetched, outcome, rowLink, statePill, when } from "./parts.js";

/** @import { Filter } from "../state/filter.js" */
/** @import { Row, Status } from "../state/types.js" */

/** @type {WeakSet<Row>} The selection goes with the page of rows that it was made in. */
const selected = new WeakSet();

/** @param {Row[]} rows @param {boolean} on */
function select(rows, on) {
  for (const row of rows) on ? selected.add(row) : selected.delete(row);
  redraw();
}

function refresh() {
  forgetOutcomes();
  outdateAnswers();
}

/** @param {Status} status @param {Filter} filter @param {string} [after] */
export function rowList(status, filter, after) {
  const answer = rowsOf(filter, after);
  const selectable = filter.state === "dead" && remedies(status).length > 0;
  return [
    h("div.row.toolbar", { key: "toolbar" },
      selectable ? bulkControls(status, filter, answer.data?.items ?? []) : h("span.soft.grow", "In all processes, as of the last refresh."),
      button("refresh", "Refresh", refresh, { key: "refresh", off: answer.loading, class: "quiet" })),
    fetched(answer, ({ items, next }) => [
      items.length === 0 ? empty(next ? "No match so far. The search has not reached the end." : nothingFound(filter, after))
        : h("ul.rows", { key: "rows" }, items.map((row) => entry(row, status, filter, selectable))),
      (after || next) && h("nav.row.end", { key: "pages", "aria-label": "Pages" },
        after && h("a.button", { key: "first", href: rowsLink(filter) }, "First page"),
        next && h("a.button", { key: "next", href: rowsLink(filter, next) }, items.length < pageSize ? "Search further" : "Next page")),
    ]),
  ];
}

/** @param {Filter} filter @param {string} [after] */
function nothingFound({ state, error, since }, after) {
  if (after) return error ? "No more rows match." : "There are no more rows.";
  if (error || since) return "No row matches.";
  return state ? `No row is ${state}.` : "No row is dead, waiting, running or blocked.";
}

/** @param {Status} status @param {Filter} filter @param {Row[]} rows */
function bulkControls(status, filter, rows) {
  const { task } = filter;
  const open = rows.filter((row) => !mended(task, row.key));
  const keys = open.filter((row) => selected.has(row)).map((row) => row.key);
  const all = keys.length > 0 && keys.length === open.length;
  return [
    h("label.check", h("input", { type: "checkbox", checked: all, onchange: () => select(open, !all), "aria-label": "Select this page" })),
    h("div.row.grow", { key: "some" }, remedies(status).map((remedy) => someButton(remedy, task, keys)),
      keys.length > 0 && h("span.soft", plural(keys.length, "row")),
      outcome(listPlace(task))),
    remedies(status).map((remedy) => allButton(remedy, filter, { matching: matching(filter), off: rows.length === 0, after: refresh })),
  ];
}

/** How many rows match, if the groups tell. @param {Filter} filter */
function matching(filter) {
  const { data } = groupsOf(filter);
  if (!data || data.capped) return undefined;
  if (filter.exact) return data.groups.find((group) => group.error === filter.error)?.count;
  return data.more ? undefined : sum(data.groups.map((group) => group.count));
}

/** @param {Row} row @param {Status} status @param {Filter} filter @param {boolean} selectable */
function entry(row, status, { task, state }, selectable) {
  const { key, error, attempts, died, next_attempt, blocked_by } = row;
  const off = mended(task, key), checked = selected.has(row) && !off;
  return h("li", { key, class: off && "mended" },
    selectable && h("label.check", h("input", { type: "checkbox", checked, disabled: off, onchange: () => select([row], !checked), "aria-label": `Select ${key}` })),
    h("div.about",
      h("div.row",
        rowLink(task, key),
        !state && statePill(row.state),
        h("span.soft.user",
          attempts > 0 && plural(attempts, "failed attempt"),
          died && [attempts > 0 && " · ", "died ", when(died, status.time)],
          next_attempt && [attempts > 0 && " · ", "due ", when(next_attempt, status.time)],
          blocked_by && [attempts > 0 && " · ", "behind row ", rowLink(task, blocked_by)])),
      error && h("p.mono.user.clamp", error)),
    row.state === "dead" && h("div.row.remedies", { key: "remedies" },
      remedies(status).map((remedy) => oneButton(remedy, task, key, { off })),
      outcome(rowPlace(task, key))));
}
