// A task in one line, which is also the button that opens it.

import { h } from "../lib/dom.js";
import { count, perSecond } from "../lib/format.js";
import { rateOf, services } from "../state/instance.js";
import { troublesOf } from "../state/trouble.js";
import { curve, series } from "./chart.js";
import { pill, statePill, when } from "./parts.js";

/** @import { Status, Task } from "../state/types.js" */

export const taskHeads = () => h("div.task-line.heads", { "aria-hidden": true },
  ["Task", "State", "", "Done/s", "Pending", "Waiting", "Dead"].map((text) => h("span", text)));

/**
 * @param {Task} task
 * @param {Status} status
 * @param {{open: boolean, target: boolean, toggle?: () => void}} line Target says that the address leads here.
 */
export function taskLine(task, status, { open, target, toggle }) {
  const { name, backlog } = task, rate = rateOf(task), rates = series(name, "rate"), next = backlog?.schedule?.next;
  const attrs = toggle ? { type: "button", onclick: toggle, "aria-expanded": String(open), "data-target": target } : {};
  return h(`${toggle ? "button" : "div"}.task-line`, attrs,
    h("span.name.user", name),
    h("span.states", states(task, status)),
    next ? h("span.trend.soft", "due ", when(next, status.time)) : h("span.trend.good", rates.some((p) => p.value > 0) && curve(rates)),
    figure("done/s", rate, perSecond),
    figure("pending", backlog?.pending, (n) => count(n) + (backlog?.capped ? "+" : "")),
    figure("waiting", backlog?.waiting, count, "warn"),
    figure("dead", backlog?.dead, count, "bad"));
}

/** @param {Task} task @param {Status} status */
function states(task, status) {
  const service = services(status).find((s) => s.name === task.name);
  if (service && service.state !== "running") return statePill(service.state);
  if (status.stop) return pill("warn", "finishing");
  const [worst] = troublesOf(task);
  if (!worst && !task.paused) return pill("good", "running");
  return [worst && pill(worst.tone, worst.label), task.paused && pill("info", task.fleet_pause ? "paused everywhere" : "paused here")];
}

/** @param {string} label @param {number | undefined} n @param {(n: number) => string} format @param {string} [tone] */
function figure(label, n, format, tone) {
  return h("span.figure", h("span", { class: n ? tone && `${tone} toned` : "soft" }, n === undefined ? "–" : format(n)), " ", h("small", label));
}
