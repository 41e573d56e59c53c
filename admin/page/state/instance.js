// What is known of the process: its latest status, the last two minutes of each task, and its stop.

import { between } from "../lib/format.js";
import { redraw } from "../lib/redraw.js";

/** @import { Service, Status, Task } from "./types.js" */

/**
 * @typedef {{at: number, done: number, rate?: number, pending?: number}} Sample At is the uptime, in seconds.
 * @typedef {object} SeenStop
 * @property {Status} status The latest that told of the stop.
 * @property {Map<string, number>} endedAt For each service, the seconds into the stop at which it was first seen to have ended.
 * @property {boolean} gone Whether that process is no longer heard.
 */

/** In seconds: how long samples are kept, and over how long a rate is the mean. */
const chartWindow = 120, rateWindow = 3.5;

export const instance = {
  /** @type {Status | null} */
  status: null,
  /** Why the status is out of date, if it is. */
  offline: "",
  /** @type {Map<string, Sample[]>} */
  samples: new Map(),
  /** @type {SeenStop | null} It outlasts its process, until it is dismissed. */
  lastStop: null,
};

/** @param {Status} status */
export const services = (status) => status.phases.flatMap((phase) => phase.services);

/** @param {Service} service */
export const alive = (service) => ["starting", "running", "stopping"].includes(service.state);

/** Whether buttons that change tasks can work. @param {Status} status */
export const canAct = (status) => status.exposed.includes("tasks") && !status.stop && !instance.offline;

/** @param {Task} task */
export const rateOf = (task) => instance.samples.get(task.name)?.at(-1)?.rate;

/** @param {Status} status */
export function accept(status) {
  const previous = instance.status;
  const lag = previous ? between(status.time, previous.time) : 0;
  if (lag > 0 && lag < 5) return; // overtaken by one from another tab
  if (previous && (status.uptime_seconds < previous.uptime_seconds - 0.1 || (previous.stop && !status.stop))) {
    instance.samples.clear(); // a new process
    if (instance.lastStop) instance.lastStop.gone = true;
  }
  if (status.stop) noteStop(status, status.stop);
  instance.samples = new Map(status.tasks.map((task) => [task.name, sampled(task, status.uptime_seconds)]));
  Object.assign(instance, { status, offline: "" });
  redraw();
}

/** @param {Status} status @param {import("./types.js").Stop} stop */
function noteStop(status, stop) {
  const known = instance.lastStop?.status.stop?.began === stop.began ? instance.lastStop : null;
  const endedAt = known?.endedAt ?? new Map();
  for (const service of services(status)) {
    if (!alive(service) && !endedAt.has(service.name)) endedAt.set(service.name, stop.elapsed_seconds);
  }
  instance.lastStop = { status, endedAt, gone: false };
  if (!known) scrollTo(0, 0); // to the timeline
}

/** @param {Task} task @param {number} at @returns {Sample[]} */
function sampled(task, at) {
  // A task that a reload has replaced counts from zero again.
  const samples = (instance.samples.get(task.name) ?? []).filter((s) => s.at >= at - chartWindow && s.done <= task.done);
  const base = samples.find((s) => s.at >= at - rateWindow) ?? samples.at(-1);
  const rate = base && at - base.at >= 0.5 ? (task.done - base.done) / (at - base.at) : undefined;
  return [...samples, { at, done: task.done, rate, pending: task.backlog?.pending }];
}

/** Notes that the process cannot be heard. @param {string} why */
export function lose(why) {
  instance.offline = why;
  if (instance.lastStop) instance.lastStop.gone = true;
  redraw();
}

export function dismissStop() {
  instance.lastStop = null;
  redraw();
}

/** Drops what only the holder of the token may see. */
export function forgetInstance() {
  Object.assign(instance, { status: null, offline: "" });
}
