// Which rows the explorer shows. The address, the list, the groups and the actions on all share one filter.

import { link, withQuery } from "./address.js";
import { taskPath } from "./api.js";
import { answerOf } from "./remote.js";

/** @import { Answer } from "./remote.js" */
/** @import { ErrorGroups, RowPage, Status } from "./types.js" */

/**
 * @typedef {object} Filter
 * @property {string} task
 * @property {string} [state]
 * @property {string} [error] A part of the error, or with exact the whole.
 * @property {"true"} [exact]
 * @property {string} [since] For dead rows: a duration, such as 1h.
 */

export const pageSize = 50;
const mostGroups = "20";

/** @param {URLSearchParams} params @param {Status} status @returns {Filter} */
export function filterOf(params, status) {
  const [state, error, since] = ["state", "error", "since"].map((name) => params.get(name) || undefined);
  return {
    task: params.get("task") ?? status.tasks[0]?.name ?? "",
    state,
    error,
    exact: error && params.get("exact") === "true" ? "true" : undefined,
    since: state === "dead" ? since : undefined,
  };
}

/** @param {Filter} filter @param {string} [after] The cursor of a later page. */
export const rowsLink = (filter, after) => link("rows", { ...filter, after });

/** @param {Filter} filter @param {string} [after] @returns {Answer<RowPage>} */
export const rowsOf = ({ task, ...filter }, after) => answerOf(withQuery(taskPath(task, "rows"), { ...filter, limit: String(pageSize), after }));

/** The groups among which the filter may have chosen one. @param {Filter} filter @returns {Answer<ErrorGroups>} */
export function groupsOf({ task, state, error, exact, since }) {
  return answerOf(withQuery(taskPath(task, "errors"), { state, error: exact ? undefined : error, since, limit: mostGroups }));
}

/** The body of a request that acts on all the dead rows that match. @param {Filter} filter */
export const bodyOf = ({ error, exact, since }) => (error || since ? { error, exact: exact && true, since } : { all: true });
