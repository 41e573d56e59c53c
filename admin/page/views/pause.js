// Pausing and resuming a task, in this process or in all.

import { h } from "../lib/dom.js";
import { act } from "../state/actions.js";
import { post, taskPath } from "../state/api.js";
import { outdateAnswers } from "../state/remote.js";
import { confirm } from "./confirm.js";
import { button, when } from "./parts.js";

/** @import { Pause, Task } from "../state/types.js" */

/** Where the outcome of a task's pause buttons shows. @param {string} task */
export const pausePlace = (task) => `pause ${task}`;

/** It is off during a pause of the fleet, which it could not lift. @param {Task} task */
export function localPauseButton({ name, paused, fleet_pause }) {
  const resumes = paused && !fleet_pause, text = resumes ? "Resume here" : "Pause here";
  const press = () => act(pausePlace(name), resumes ? "Resuming…" : "Pausing…", async () => {
    const answer = await post(taskPath(name, resumes ? "resume" : "pause"));
    return answer.paused ? "Paused in this process." : "Resumed.";
  });
  return button(pausePlace(name), text, press, { key: "local", off: Boolean(fleet_pause), "aria-label": `${text}: ${name}` });
}

/** @param {string} name @param {Pause} [pause] The one in force. */
export function fleetPauseButton(name, pause) {
  const text = pause ? "Resume everywhere" : "Pause everywhere…";
  return button(pausePlace(name), text, () => (pause ? resumeFleet(name) : pauseFleet(name)), { key: "fleet", "aria-label": `${text}: ${name}` });
}

/** @param {string} name */
async function pauseFleet(name) {
  const agreed = await confirm({
    title: `Pause ${name} everywhere?`, verb: "Pause", withReason: true,
    text: "Every process stops taking its rows within two seconds, and one that starts later starts paused. Work in hand finishes.",
  });
  if (!agreed) return;
  act(pausePlace(name), "Pausing…", async () => {
    await post(taskPath(name, "fleet/pause"), agreed);
    outdateAnswers();
    return "Paused everywhere.";
  });
}

/** @param {string} name */
function resumeFleet(name) {
  act(pausePlace(name), "Resuming…", async () => {
    const answer = await post(taskPath(name, "fleet/resume"));
    outdateAnswers();
    return answer.paused ? "Resumed, but this process has a pause of its own." : "Resumed everywhere.";
  });
}

/** @param {Pause} pause @param {string} now */
export function pauseNote({ reason, since, by }, now) {
  return h("p.note.info", { key: "pause" },
    h("b", "Paused everywhere"), " ", when(since, now), by && [" by ", h("span.user", by)], reason && [": ", h("span.user", reason)]);
}
