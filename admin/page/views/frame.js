// The header and the footer.

import { h } from "../lib/dom.js";
import { plural, roughSpan } from "../lib/format.js";
import { act } from "../state/actions.js";
import { address, link } from "../state/address.js";
import { post } from "../state/api.js";
import { instance } from "../state/instance.js";
import { forgetToken, session } from "../state/session.js";
import { nextTheme, theme } from "../state/theme.js";
import { troubles } from "../state/trouble.js";
import { confirm } from "./confirm.js";
import { button, outcome, stateWords, toneOf } from "./parts.js";

/** @import { Status, Tone } from "../state/types.js" */

/** The whole process in a few words. @returns {{text: string, tone: Tone}} */
export function headline() {
  const { status, offline } = instance;
  if (session.locked) return { text: "locked", tone: "idle" };
  if (status?.state === "stopped") return { text: "stopped", tone: status.report?.exit_code ? "bad" : "idle" };
  if (offline) return { text: "unreachable", tone: "bad" };
  if (!status) return { text: "connecting", tone: "idle" };
  if (status.state !== "running") return { text: stateWords(status.state), tone: toneOf(status.state) };

  const found = troubles(status);
  const stalled = status.tasks.filter((task) => task.stall).length, paused = status.tasks.filter((task) => task.paused).length;
  if (stalled > 0) return { text: `${plural(stalled, "task")} stalled`, tone: "bad" };
  if (found.length > 0) return { text: plural(found.length, "problem"), tone: found[0].tone };
  return paused > 0 ? { text: `${plural(paused, "task")} paused`, tone: "warn" } : { text: "running", tone: "good" };
}

export function header() {
  const { status, offline } = instance, { text, tone } = headline();
  return h(`header.${tone}`, h("div.bar",
    h("h1", h("img", { src: "page/icon.svg", alt: "" }), "lastcall"),
    status && tabs(status),
    h(`span#state.pill.${tone}`, { role: "status" }, text),
    status?.exposed.includes("shutdown") && !status.stop && !offline &&
      h("div.row", { key: "stop" }, outcome("stop"), button("stop", "Stop…", stop, { class: "bad" }))));
}

/** @param {Status} status */
function tabs({ tasks }) {
  const { view, params } = address();
  /** @param {string} text @param {string} href @param {string[]} views */
  const tab = (text, href, views) => h("a", { key: text, href, "aria-current": views.includes(view) && "page" }, text);
  // The rows open at the task in view, or else where there is most to see.
  const task = tasks.find((t) => t.name === params.get("task")) ?? tasks.find((t) => t.backlog?.dead) ?? tasks[0];
  return tasks.length > 0 && h("nav", { "aria-label": "Views" },
    tab("Overview", link("overview"), ["overview"]),
    tab("Rows", link("rows", { task: task.name, state: task.backlog?.dead ? "dead" : undefined }), ["rows", "row"]),
    tab("Fleet", link("fleet"), ["fleet"]),
    tab("Process", link("process"), ["process"]));
}

async function stop() {
  const text = "Running work is finished or handed back, then the process exits. This page cannot start it again.";
  if (await confirm({ title: "Stop this process?", text, verb: "Stop", grave: true })) {
    act("stop", "Asking…", () => post("shutdown").then(() => ""));
  }
}

export function footer() {
  const { status } = instance;
  return h("footer.row",
    h("span.soft.user.grow", location.host, status && status.state !== "stopped" && ` · up ${roughSpan(status.uptime_seconds)}`),
    session.token && !session.locked && h("button.quiet", { key: "forget", onclick: forgetToken }, "Forget token"),
    h("button.quiet", { key: "theme", onclick: nextTheme }, `Theme: ${theme()}`));
}
