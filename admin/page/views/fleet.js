// The fleet: every process at work on these tasks, and the pause that holds in all of them.

import { h } from "../lib/dom.js";
import { between, perSecond, plural, roughSpan, sum } from "../lib/format.js";
import { canAct } from "../state/instance.js";
import { answerOf } from "../state/remote.js";
import { empty, fact, fetched, outcome, pill, section, when } from "./parts.js";
import { fleetPauseButton, pauseNote, pausePlace } from "./pause.js";

/** @import { Fleet, Process, Status } from "../state/types.js" */

const refreshSeconds = 5;

/** A process reports every 10 s. After this many, it has missed two reports. */
const lateSeconds = 25;

/** @param {Status} status */
export function fleet(status) {
  /** @type {import("../state/remote.js").Answer<Fleet>} */
  const answer = answerOf("fleet", status.stop ? Infinity : refreshSeconds);
  return fetched(answer, (fleet) => [
    section("Processes", h("div.card", fleet.processes.length === 0 ? empty("No process has reported.")
      : fleet.processes.map((process) => member(process, fleet.time)))),
    section("Tasks, in all processes", h("div.card", fleet.tasks.map((task) => fleetTask(task, fleet, status)))),
  ]);
}

/** @param {Process} process @param {string} now */
function member({ id, host, pid, version, started, last_seen, self, tasks }, now) {
  const stalled = tasks.flatMap(({ name, stall }) => (stall ? [{ name, ...stall }] : []));
  const paused = tasks.filter((task) => task.paused).map((task) => task.name);
  const state = between(last_seen, now) > lateSeconds ? pill("warn", "silent")
    : stalled.length > 0 ? pill("bad", `${plural(stalled.length, "task")} stalled`)
    : pill("good", "running");
  return h("article.member", { key: id },
    h("div.row", h("h3.user", host), h("span.soft", `pid ${pid}`), state, self && pill("idle", "this process")),
    h("dl.facts",
      fact("Done per second", perSecond(sum(tasks.map((task) => task.rate)))),
      fact("Tasks", tasks.length),
      fact("Version", version),
      fact("Started", when(started, now)),
      fact("Last seen", when(last_seen, now)),
      paused.length > 0 && fact("Paused", paused.join(", "))),
    stalled.map(({ name, cause, since, detail }) => h("p.note.bad.user", { key: name },
      h("b", `${name} is stalled (${cause}) for ${roughSpan(between(since, now))}: `), h("code", detail))));
}

/** @param {Fleet["tasks"][number]} task @param {Fleet} fleet @param {Status} status */
function fleetTask({ name, pause, error }, fleet, status) {
  const shares = fleet.processes.flatMap((process) => process.tasks.filter((task) => task.name === name));
  const summary = `${plural(shares.length, "process", "processes")} · ${perSecond(sum(shares.map((share) => share.rate)))} done per second`;
  return h("article.member", { key: name, "aria-label": `Task ${name}` },
    h("div.row",
      h("h4.user", name),
      h("span.soft.grow", error ? "has no fleet" : summary),
      outcome(pausePlace(name)),
      !error && canAct(status) && fleetPauseButton(name, pause)),
    pause && pauseNote(pause, fleet.time),
    error && h("p.mono.user.quote", error));
}
