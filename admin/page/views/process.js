// This process: its services, its oldest work and its pools.

import { h } from "../lib/dom.js";
import { count, plural, span, sum } from "../lib/format.js";
import { alive, services } from "../state/instance.js";
import { fact, meter, rowLink, section, stateWords, toneOf } from "./parts.js";

/** @import { Pool, Service, Status } from "../state/types.js" */

const itemsShown = 10;

/** @param {Status} status */
export function process(status) {
  return h("div.columns", { key: "process" },
    h("div.stack",
      status.reload_error && section("The last reload failed", h("div.card", h("div", h("p.mono.user.quote", status.reload_error)))),
      status.state !== "stopped" && section("Unfinished work, oldest first", work(status)),
      status.pools.length > 0 && section("Pools", h("div.card", status.pools.map(pool)))),
    section("Phases, in starting order", h("ol.card", status.phases.map((phase, i) =>
      h("li.phase", h("span", i + 1), h("div", phase.services.map((s) => service(s, status))))))));
}

/** @param {Service} service @param {Status} status */
function service(service, status) {
  const state = status.state === "stopped" && alive(service) ? "stopped" : service.state;
  return [
    h("div.line", h("span.user", service.name), h(`span.dot.toned.${toneOf(state)}`, stateWords(state))),
    service.error && h("p.mono.user.bad.toned", service.error),
  ];
}

/** Work that is older than the stop's budget would not finish in a stop, and is marked. @param {Status} status */
function work(status) {
  const tasks = new Set(status.tasks.map((task) => task.name));
  const total = sum(services(status).map((s) => s.in_flight));
  const items = services(status)
    .flatMap(({ name, items = [] }) => items.map((item) => ({ ...item, name })))
    .sort((a, b) => b.age_seconds - a.age_seconds)
    .slice(0, itemsShown);
  return h("div.card", h("div",
    total === 0 && h("p.soft", "Nothing is running."),
    items.map(({ name, id, age_seconds }) => [
      h("div.line", h("span.user", h("span.soft", name), " ", tasks.has(name) ? rowLink(name, id) : h("code", id)), h("span", span(age_seconds))),
      meter(age_seconds > status.budget_seconds ? "warn" : "info", age_seconds, Math.max(1, items[0].age_seconds)),
    ]),
    total > items.length && h("p.soft", { key: "more" }, "and younger work")));
}

/** @param {Pool} pool */
function pool({ name, workers, in_flight, queued, queue_capacity, done, blocked, failed, rejected, dropped }) {
  return h("div", { key: name },
    h("div.line", h("h4.user", name), h("span.soft", `${count(in_flight)} of ${plural(workers, "worker")} busy`)),
    meter(blocked > 0 ? "warn" : "info", in_flight, workers),
    h("dl.facts",
      fact("Queued", `${count(queued)} of ${count(queue_capacity)}`),
      fact("Done", count(done)),
      Object.entries({ Blocked: blocked, Failed: failed, Rejected: rejected, Dropped: dropped }).map(([label, n]) => n > 0 && fact(label, count(n)))));
}
