// One row's story: where it stands and why, and each attempt that history has kept.

import { h } from "../lib/dom.js";
import { count, date, span, words } from "../lib/format.js";
import { link, withQuery } from "../state/address.js";
import { taskPath } from "../state/api.js";
import { answerOf, outdateAnswers } from "../state/remote.js";
import { lookup, noSuchTask } from "./lookup.js";
import { oneButton, remedies, rowPlace } from "./mend.js";
import { empty, fact, fetched, outcome, rowLink, section, statePill, toneOf, when } from "./parts.js";

/** @import { Attempt, Status, Story } from "../state/types.js" */

const refreshSeconds = 3;

/** @type {Record<string, string>} */
const outcomes = { done: "Done", retry: "Failed, to be retried", dead: "Died", revived: "Retried by hand", skipped: "Skipped by hand" };

/** @param {Status} status @param {URLSearchParams} params */
export function story(status, params) {
  const task = params.get("task") ?? "", key = params.get("key") ?? "";
  if (!status.tasks.some(({ name }) => name === task)) return noSuchTask(status, task);
  // The key goes in the query: in a path, a browser would fold "..", and a proxy an escaped slash.
  /** @type {import("../state/remote.js").Answer<Story>} */
  const answer = answerOf(withQuery(taskPath(task, "row"), { key }), status.stop ? Infinity : refreshSeconds);
  return [
    lookup(status, task, (name) => link("row", { task: name, key })),
    h("section.card", { key: "row", "aria-label": "The row" }, fetched(answer, (row) => standing(row, task, status))),
    answer.data && section("History", h("div.card", history(answer.data, status))),
  ];
}

/** @param {Story} row @param {string} task @param {Status} status */
function standing(row, task, status) {
  const { key, id, state, attempts, error, died, next_attempt, blocked_by } = row;
  const facts = [
    id && fact("Delivery id", h("code", id)),
    attempts > 0 && fact("Failed attempts", count(attempts)),
    died && fact("Died", date(died), ", ", when(died, status.time)),
    next_attempt && fact("Next attempt", date(next_attempt), ", ", when(next_attempt, status.time)),
    blocked_by && fact("Waits behind", rowLink(task, blocked_by)),
  ];
  return h("div.story", { key: "standing" },
    h("div.row",
      h("h3.user", "Row ", h("code", key)),
      h("span.grow", statePill(state)),
      outcome(rowPlace(task, key)),
      state === "dead" && h("div.row", { key: "remedies" }, remedies(status).map((remedy) => oneButton(remedy, task, key, { after: outdateAnswers })))),
    h("p.user", row.reason),
    error && h("p.mono.user.quote", error),
    facts.some(Boolean) && h("dl.facts", facts));
}

/** @param {Story} row @param {Status} status */
function history({ history, history_kept }, status) {
  if (history.length > 0) return h("ol.history", history.map((entry) => attempt(entry, status)));
  if (history_kept) return empty("No attempt is on record for this row. The history lacks those made before it was switched on, and those that have aged out.");
  return empty("This task keeps no history. To record every attempt for a week, add ", h("code", "history: 168h"), " to it.");
}

/** @param {Attempt} attempt @param {Status} status */
function attempt({ at, attempt, outcome, error, duration_ms, host, status: code, reply }, status) {
  const details = [attempt > 0 && `attempt ${attempt}`, code && `status ${code}`, duration_ms && span(duration_ms / 1000), host && `on ${host}`];
  return h(`li.${toneOf(outcome)}`,
    h("div.row",
      h("b.toned", outcomes[outcome] ?? words(outcome)),
      h("span.soft.user.grow", details.filter(Boolean).join(" · ")),
      h("span.soft", date(at), ", ", when(at, status.time))),
    error && h("p.mono.user.quote", error),
    reply && !error?.includes(reply) && h("p.mono.user.quote", h("span.soft", "Reply: "), reply));
}
