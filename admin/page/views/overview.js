// The first view: what is wrong, the totals, and a line for each task.

import { h } from "../lib/dom.js";
import { count, perSecond, sum } from "../lib/format.js";
import { amend } from "../state/address.js";
import { rateOf } from "../state/instance.js";
import { attention } from "./attention.js";
import { section } from "./parts.js";
import { process } from "./process.js";
import { taskHeads, taskLine } from "./task-line.js";
import { taskPanel } from "./task-panel.js";

/** @import { Status, Task } from "../state/types.js" */

/** @param {Status} status @param {URLSearchParams} params */
export function overview(status, params) {
  const { tasks } = status;
  if (tasks.length === 0) return [attention(status, params), process(status)];

  const opened = params.getAll("open");
  /** @param {string} name */
  const toggle = (name) => amend("overview", {
    problems: params.get("problems") ?? undefined,
    open: opened.includes(name) ? opened.filter((other) => other !== name) : [...opened, name],
  });
  return [
    attention(status, params),
    tasks.length > 1 && totals(tasks),
    // The order is the config's and never changes, so that no button moves under the pointer.
    section("Tasks", h("div.card.tasks", taskHeads(), tasks.map((task) => {
      const open = tasks.length === 1 || opened.includes(task.name);
      return h("article", { key: task.name, "aria-label": `Task ${task.name}` },
        taskLine(task, status, { open, target: task.name === opened[0], toggle: tasks.length > 1 ? () => toggle(task.name) : undefined }),
        open && taskPanel(task, status));
    }))),
  ];
}

/** @param {Task[]} tasks */
function totals(tasks) {
  const backlogs = tasks.flatMap((task) => task.backlog ?? []);
  const partial = tasks.some((task) => task.backlog?.capped || task.backlog_error);
  /** @param {string} label @param {"pending" | "waiting" | "dead"} field @param {string} [tone] */
  const total = (label, field, tone) => {
    const n = sum(backlogs.map((backlog) => backlog[field]));
    return tile(label, backlogs.length > 0 ? count(n) + (partial ? "+" : "") : "–", n > 0 ? tone : undefined);
  };
  return h("dl.tiles", { key: "totals", "aria-label": "All tasks" },
    tile("Done per second", perSecond(sum(tasks.map((task) => rateOf(task) ?? 0)))),
    total("Pending", "pending"),
    total("Waiting for a retry", "waiting", "warn"),
    total("Dead", "dead", "bad"));
}

/** @param {string} label @param {string} value @param {string} [tone] */
const tile = (label, value, tone) => h("div.card", h("dt", label), h("dd", { class: tone && `${tone} toned` }, value));
