// The timeline of a stop, with a lane for each service in stopping order.
// While the stop runs, its axis is the budget; afterwards, the time that it took.

import { h } from "../lib/dom.js";
import { between, count, date, percent, span } from "../lib/format.js";
import { alive, dismissStop, services } from "../state/instance.js";
import { fact, pill, section, stateWords, toneOf } from "./parts.js";

/** @import { SeenStop } from "../state/instance.js" */
/** @import { Item, Report, Stop, Tone } from "../state/types.js" */

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {Tone} tone
 * @property {string} text
 * @property {[number, number]} [bar] From and to, in seconds into the stop.
 * @property {Item[]} [items]
 * @property {number} [total] How many items there are, named or not.
 */

const itemsShown = 5;

/** @type {Record<number, string>} By exit code. */
const verdicts = { 0: "nothing lost", 2: "bad configuration", 3: "work was cut off" };

/** @param {SeenStop} seen */
export function stop(seen) {
  const { status, gone } = seen, { stop, report } = status;
  if (!stop || !report) return null;
  const over = status.state === "stopped", now = stop.elapsed_seconds, axis = over ? now : status.budget_seconds;
  return section("The stop", h("div.card",
    h("div.row",
      h("h3.user", title(seen, stop, report)),
      stop.aborted && pill("bad", "aborted"),
      h("span.soft.user.grow", stop.reason, (over || gone) && `, ${date(stop.began)}`),
      over ? pill(report.exit_code ? "bad" : "good", `exit code ${report.exit_code}`) : h("span", `${now.toFixed(1)} s of ${span(axis)}`),
      (over || gone) && h("button", { onclick: dismissStop }, "Dismiss")),
    h("div",
      lanes(seen, stop, report).map((lane) => drawLane(lane, axis, over ? undefined : now)),
      h("div.lane", { "aria-hidden": true }, h("span"), h("div.scale", h("span", "0"), h("span", over ? span(axis) : `budget ${span(axis)}`)))),
    over && h("dl.facts", fact("Finished", count(report.finished)), fact("Handed back", count(report.handed_back)), fact("Lost", count(report.lost))),
    report.errors?.map((error) => h("p.note.bad.user", error))));
}

/** @param {SeenStop} seen @param {Stop} stop @param {Report} report */
function title({ status, gone }, stop, report) {
  if (status.state === "stopped") return `Stopped in ${span(stop.elapsed_seconds)}: ${verdicts[report.exit_code] ?? "failed"}`;
  if (gone) return "The process went away during its stop";
  if (status.state === "lame_duck") return "Lame duck: not ready, still serving";
  const holders = services(status).filter((s) => s.state === "stopping").map((s) => s.name);
  return holders.length > 0 ? `Waiting for ${holders.join(", ")}` : "Stopping";
}

/** @param {SeenStop} seen @param {Stop} stop @param {Report} report @returns {Lane[]} */
function lanes({ status, endedAt }, stop, report) {
  const now = stop.elapsed_seconds, order = status.phases.toReversed();
  /** @type {Lane[]} */
  const lanes = [];
  if (status.lame_duck_seconds > 0) {
    const end = order[0]?.stop_began ? between(stop.began, order[0].stop_began) : now;
    lanes.push({ name: "lame duck", tone: "info", text: span(end), bar: [0, end] });
  }
  order.forEach((phase, i) => phase.services.forEach((service, j) => {
    const { name, state } = service, tone = state === "stopped" ? "good" : toneOf(state);
    const from = phase.stop_began ? between(stop.began, phase.stop_began) : undefined, ended = report.phases[i]?.services[j];
    if (from === undefined) {
      lanes.push(alive(service) ? { name, tone: "idle", text: "waits its turn" } : { name, tone, text: stateWords(state) });
    } else if (ended) {
      const text = `${stateWords(ended.state)}, ${span(ended.took_seconds)}`;
      lanes.push({ name, tone: ended.lost > 0 ? "bad" : tone, text, bar: [from, from + ended.took_seconds], items: ended.items });
    } else if (!alive(service)) {
      lanes.push({ name, tone, text: stateWords(state), bar: [from, Math.max(from, endedAt.get(name) ?? now)] });
    } else if (status.state !== "stopped") { // or else it is the server that sent this
      lanes.push({ name, tone: "warn", text: `holding, ${span(now - from)}`, bar: [from, now], items: service.items, total: service.in_flight });
    }
  }));
  return lanes;
}

/** @param {Lane} lane @param {number} axis @param {number} [now] */
function drawLane({ name, tone, text, bar, items = [], total = items.length }, axis, now) {
  return h("div.lane",
    h("span.user", name),
    h(`div.track.${tone}`, { "aria-hidden": true },
      bar && h("div.span", { key: "bar", style: { left: `min(${percent(bar[0], axis)}, 100% - 4px)`, width: percent(bar[1] - bar[0], axis) } }),
      now !== undefined && h("div.now", { key: "now", style: { left: percent(now, axis) } })),
    h(`span.toned.${tone}`, text),
    items.length > 0 && h("p.soft",
      items.slice(0, itemsShown).map(({ id, state, age_seconds }, i) =>
        [i > 0 && "; ", "key ", h("code.key.user", id), state === "running" ? " running for " : ` ${state} after `, span(age_seconds)]),
      total > itemsShown && `; and ${count(total - itemsShown)} more`));
}
