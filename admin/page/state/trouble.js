// What is wrong, as read from a status.

import { plural } from "../lib/format.js";
import { services } from "./instance.js";

/** @import { Status, Task } from "./types.js" */

/**
 * @typedef {object} Trouble
 * @property {"bad" | "warn"} tone Bad means that work does not move.
 * @property {string} name The task or service.
 * @property {string} label A word or two.
 * @property {string} what
 * @property {string} [advice]
 * @property {string} [detail] Foreign text, such as the database's message.
 * @property {string} [since]
 * @property {string} [rows] The state of the rows that show more.
 * @property {Task} [task]
 */

/** @type {Record<string, Pick<Trouble, "what" | "advice" | "rows">>} By the cause of a stall. */
const stalls = {
  database: { what: "The database fails or refuses lastcall's statements.", advice: "Check the database, the way to it and the account's grants." },
  schema: { what: "The config no longer fits the table.", advice: "Undo the change to the table, or mend the config." },
  lock: { what: "Every row that is left is locked by someone else.", advice: "End the transaction that holds them." },
  destination: { what: "The destination is down.", advice: "Check the receiver." },
  group: { what: "Every row that is left waits behind a dead row of its group.", advice: "Retry or skip that row.", rows: "dead" },
  handlers: { what: "Every worker is stuck, or none has finished for ten minutes.", advice: "See what the oldest running rows wait for." },
};

/** A task's troubles, the worst first. @param {Task} task @returns {Trouble[]} */
export function troublesOf(task) {
  const { name, stall, outage, backlog, partitions } = task;
  /** @type {Trouble[]} */
  const found = [];
  /** @param {Trouble["tone"]} tone @param {string} label @param {Pick<Trouble, "what"> & Partial<Trouble>} rest */
  const add = (tone, label, rest) => found.push({ tone, label, name, task, ...rest });

  if (stall) {
    add("bad", `stalled: ${stall.cause}`, { ...(stalls[stall.cause] ?? { what: "Its work does not move." }), detail: stall.detail, since: stall.since });
  } else if (outage) {
    add("bad", "source fails", { what: "Calls to the source fail.", detail: outage });
  } else if (task.throttled) {
    add("bad", "failing", { what: "Nearly every attempt fails.", advice: "Attempts are slowed until one succeeds.", detail: task.last_error, rows: "" });
  } else if (backlog && backlog.waiting > 0 && backlog.waiting >= backlog.pending) {
    add("warn", "retrying", { what: `${plural(backlog.waiting, "row waits", "rows wait")} for a retry.`, rows: "waiting" });
  }
  if (task.stuck > 0) {
    add("bad", "stuck", { what: `${plural(task.stuck, "handler was", "handlers were")} cancelled, but did not return.` });
  }
  if (partitions && partitions.down > 0 && stall?.cause !== "destination") {
    const [longest] = partitions.outages ?? [];
    add("bad", "partly down", {
      what: `${plural(partitions.down, "partition is", "partitions are")} down.`,
      detail: longest && `${longest.partition}: ${longest.error}`, since: longest?.since,
    });
  }
  if (backlog && backlog.dead > 0) {
    add("warn", "dead rows", { what: `${plural(backlog.dead, "row is", "rows are")} dead.`, advice: "Mend the cause, then retry or skip.", rows: "dead" });
  }
  if (task.backlog_error && !outage && !stall) {
    add("warn", "not counted", { what: "The backlog could not be counted.", detail: task.backlog_error });
  }
  return worstFirst(found);
}

/** All that is wrong with a process, the worst first. @param {Status} status @returns {Trouble[]} */
export function troubles(status) {
  if (status.state === "stopped") return [];
  const found = status.tasks.flatMap(troublesOf);
  for (const { name, state, error } of services(status)) {
    if (state === "failed") found.push({ tone: "bad", name, label: "failed", what: "The service has failed.", detail: error });
  }
  if (status.reload_error) {
    const advice = "Mend the cause and reload again.";
    found.push({ tone: "warn", name: "config", label: "not reloaded", what: "The last reload failed.", advice, detail: status.reload_error });
  }
  if (status.log_dropped) {
    const what = `${plural(status.log_dropped, "line was", "lines were")} dropped since the start.`;
    found.push({ tone: "warn", name: "log", label: "lines dropped", what, advice: "The log was blocked or too slow." });
  }
  return worstFirst(found);
}

/** @param {Trouble[]} found */
const worstFirst = (found) => found.toSorted((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
