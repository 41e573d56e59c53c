// A task when its line is open.

import { h } from "../lib/dom.js";
import { between, count, date, perSecond, plural, roughSpan, span } from "../lib/format.js";
import { link } from "../state/address.js";
import { canAct, rateOf, services } from "../state/instance.js";
import { troublesOf } from "../state/trouble.js";
import { chart, series } from "./chart.js";
import { fact, outcome, rowLink, when } from "./parts.js";
import { fleetPauseButton, localPauseButton, pauseNote, pausePlace } from "./pause.js";

/** @import { Partitions, Schedule, Status, Task } from "../state/types.js" */

/** The age of a backlog is a lower bound. One below this many seconds may mean only that the row has just come to the front. */
const tellingAge = 10;

/** A costly count is reused for a while. From this many seconds, the panel says so. */
const oldCount = 5;

/** @param {Task} task @param {Status} status */
export function taskPanel(task, status) {
  const { name, backlog } = task;
  return h("div.panel",
    h("div.row", { key: "controls" },
      h("a.button", { href: link("rows", { task: name, state: backlog?.dead ? "dead" : undefined }) }, "Find rows"),
      canAct(status) && [localPauseButton(task), fleetPauseButton(name, task.fleet_pause)],
      outcome(pausePlace(name))),
    task.fleet_pause && pauseNote(task.fleet_pause, status.time),
    troublesOf(task).map(({ tone, label, what, detail }) =>
      detail && h(`div.note.${tone}`, { key: label }, h("b", what), h("p.mono.user", detail))),
    backlog?.schedule ? schedule(name, backlog.schedule, status) : charts(task, status),
    counts(task, status),
    task.last_error && lastError(task, status),
    task.dead > 0 && backlog && h("p.soft.small", { key: "dead" },
      "A row that died is listed as dead until it is retried or skipped, or stops being pending, as the task's ",
      h("code", "failed"), " clause can make it."),
    task.partitions && task.partitions.down > 0 && partitions(task.partitions, status));
}

/** @param {Task} task @param {Status} status */
function charts(task, status) {
  const { name, backlog, durations } = task, rate = rateOf(task), pending = series(name, "pending");
  const waited = backlog?.oldest ? between(backlog.oldest, task.backlog_at ?? status.time) : 0;
  return h("div.charts", { key: "charts" },
    chart({
      tone: "good", label: "done per second", points: series(name, "rate"), format: perSecond,
      value: rate === undefined ? "–" : perSecond(rate),
      aside: durations.count > 0 && `a call takes ${span(durations.sum_seconds / durations.count)}`,
    }),
    pending.length > 0 && chart({
      tone: "info", label: "pending", points: pending, format: count,
      value: backlog ? count(backlog.pending) + (backlog.capped ? "+" : "") : "–",
      aside: waited >= tellingAge && `oldest at least ${roughSpan(waited)}`,
    }));
}

/** @param {string} task @param {Schedule} schedule @param {Status} status */
function schedule(task, { cron, timezone, next, last }, status) {
  // A firing is a row whose key is its time in UTC.
  const lastKey = last && new Date(last).toISOString().replace(".000", "");
  return h("dl.facts", { key: "schedule" },
    fact("Schedule", h("code", cron), " ", timezone),
    fact("Next firing", next ? [date(next), ", ", when(next, status.time)] : "none"),
    fact("Last firing", last ? [h("a", { href: link("row", { task, key: lastKey }) }, date(last)), ", ", when(last, status.time)] : "none yet"));
}

/** @param {Task} task @param {Status} status */
function counts(task, status) {
  const oldest = services(status).find((service) => service.name === task.name)?.items?.[0];
  return h("dl.facts", { key: "counts" },
    fact("Running here", `${count(task.in_flight)} on ${plural(task.workers, "worker")}`),
    fact("Done here", count(task.done)),
    fact("Retried", count(task.retried)),
    fact("Died", count(task.dead)),
    fact("Handed back", count(task.handed_back)),
    task.backlog_at && between(task.backlog_at, status.time) >= oldCount && fact("Backlog counted", when(task.backlog_at, status.time)),
    oldest && oldest.age_seconds >= 1 && fact("Running longest", rowLink(task.name, oldest.id), ` for ${roughSpan(oldest.age_seconds)}`));
}

/** @param {Task} task @param {Status} status */
function lastError({ name, last_error, last_error_key, last_error_at }, status) {
  return h("div.last-error", { key: "error" },
    h("p.soft", "Last error", last_error_at && [", ", when(last_error_at, status.time)], last_error_key && [", row ", rowLink(name, last_error_key)]),
    h("p.mono.user.quote", last_error));
}

/** @param {Partitions} partitions @param {Status} status */
function partitions({ down, outages = [] }, status) {
  return h("div", { key: "partitions" },
    h("h4.bad.toned", `${plural(down, "partition")} down`, outages.length < down && h("span.soft", `, the longest ${outages.length} shown`)),
    h("ul.outages", { tabindex: 0, "aria-label": "Partitions that are down" }, outages.map(({ partition, error, since }) => h("li", { key: partition },
      h("b.mono.user", partition),
      h("span.mono.user", error),
      h("span.soft", { title: date(since) }, `for ${roughSpan(between(since, status.time))}`)))));
}
