// Retrying and skipping dead rows: one, some or all.

import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { act, outcomeAt, setOutcome } from "../state/actions.js";
import { post, taskPath } from "../state/api.js";
import { bodyOf } from "../state/filter.js";
import { canAct } from "../state/instance.js";
import { confirm } from "./confirm.js";
import { button } from "./parts.js";

/** @import { Filter } from "../state/filter.js" */
/** @import { Status } from "../state/types.js" */

/** @typedef {{verb: string, doing: string, did: string, route: string, field: string, effect: string, grave: boolean}} Remedy */

/** @type {Remedy} */
const retry = {
  verb: "Retry", doing: "Retrying…", did: "Retried", route: "dead/retry", field: "retried", grave: false,
  effect: "A retried row is sent again, under the same delivery id.",
};

/** @type {Remedy} */
const skip = {
  verb: "Skip", doing: "Skipping…", did: "Skipped", route: "dead/skip", field: "skipped", grave: true,
  effect: "A skipped row is marked as done without being sent. This cannot be undone.",
};

/** The remedies that this process allows now. @param {Status} status */
export const remedies = (status) => (!canAct(status) ? [] : status.can_skip ? [retry, skip] : [retry]);

/** Where the outcome for one row shows. @param {string} task @param {string} key */
export const rowPlace = (task, key) => `row ${JSON.stringify([task, key])}`;

/** Where the outcome for several rows shows. @param {string} task */
export const listPlace = (task) => `rows ${task}`;

/** Whether a row that is listed as dead has been dealt with since. @param {string} task @param {string} key */
export const mended = (task, key) => outcomeAt(rowPlace(task, key))?.state === "done";

/** @param {Remedy} remedy @param {string} task @param {object} body @returns {Promise<number>} */
const apply = async (remedy, task, body) => (await post(taskPath(task, remedy.route), body))[remedy.field];

/** @param {Remedy} remedy @param {string} what @param {import("../lib/dom.js").Child} [scope] */
const agreed = ({ verb, effect, grave }, what, scope) => confirm({ title: `${verb} ${what}?`, text: [scope, h("p", effect)], verb, grave });

/** @param {Remedy} remedy @param {string} task @param {string} key @param {{off?: boolean, after?: () => void}} options */
export function oneButton(remedy, task, key, { off, after }) {
  const place = rowPlace(task, key);
  const press = async () => {
    if (remedy.grave && !(await agreed(remedy, `row ${key}`))) return;
    await act(place, remedy.doing, async () => ((await apply(remedy, task, { keys: [key] })) > 0 ? remedy.did : "No longer dead"));
    after?.();
  };
  return button(place, remedy.verb + (remedy.grave ? "…" : ""), press, { key: remedy.verb, off, "aria-label": `${remedy.verb} ${key}` });
}

/** @param {Remedy} remedy @param {string} task @param {string[]} keys */
export function someButton(remedy, task, keys) {
  const press = async () => {
    if (remedy.grave && !(await agreed(remedy, plural(keys.length, "row")))) return;
    act(listPlace(task), remedy.doing, async () => {
      const n = await apply(remedy, task, { keys });
      // The answer does not say which rows someone else had dealt with.
      const whole = n === keys.length;
      for (const key of keys) setOutcome(rowPlace(task, key), { state: "done", text: whole ? remedy.did : "No longer dead" });
      return `${remedy.did} ${plural(n, "row")}${whole ? "" : "; the rest were no longer dead"}.`;
    });
  };
  const text = `${remedy.verb} selected${remedy.grave ? "…" : ""}`;
  return button(listPlace(task), text, press, { key: text, off: keys.length === 0 });
}

/**
 * @param {Remedy} remedy
 * @param {Filter} filter
 * @param {{matching?: number, off: boolean, after: () => void}} options Matching is how many rows match, if that is known.
 */
export function allButton(remedy, filter, { matching, off, after }) {
  const { task, error, exact, since } = filter;
  const scope = [
    error && [h("p", `Only rows whose error ${exact ? "is" : "contains"}:`), h("p.mono.quote.clamp", error)],
    since && h("p", `Only rows that died in the last ${since}.`),
    h("p", matching !== undefined && `At the last count: ${count(matching)}. `, "This takes every page, and any row that has died since."),
  ];
  const press = async () => {
    if (!(await agreed(remedy, `all ${error || since ? "matching " : ""}dead rows of ${task}`, scope))) return;
    act(listPlace(task), remedy.doing, async () => {
      const n = await apply(remedy, task, bodyOf(filter));
      after();
      return `${remedy.did} ${plural(n, "row")}.`;
    });
  };
  const text = `${remedy.verb} all${error || since ? " matching" : ""}…`;
  return button(listPlace(task), text, press, { key: text, off });
}
