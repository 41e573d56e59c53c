// The list of what is wrong, at the top of the overview.

import { h } from "../lib/dom.js";
import { between, count, date, roughSpan } from "../lib/format.js";
import { amend, link } from "../state/address.js";
import { instance } from "../state/instance.js";
import { troubles } from "../state/trouble.js";
import { pill, section } from "./parts.js";

/** @import { Status } from "../state/types.js" */

/** When a database fails, so does every task. The list stays short enough to leave the tasks in sight. */
const shownAtFirst = 5;

/** @param {Status} status @param {URLSearchParams} params */
export function attention(status, params) {
  const found = troubles(status);
  if (found.length === 0) {
    return status.state === "running" && !instance.offline && h("p.banner.good", { key: "well" }, h("b", "No problems."), " ", paused(status));
  }
  const shown = params.has("problems") ? found : found.slice(0, shownAtFirst);
  const showAll = () => amend("overview", { problems: "all", open: params.getAll("open") });
  return section("Needs attention", h("ul.card",
    shown.map((trouble) => entry(trouble, status)),
    shown.length < found.length && h("li", h("button.quiet", { onclick: showAll }, `Show ${count(found.length - shown.length)} more`))));
}

/** @param {Status} status */
function paused({ tasks }) {
  const names = tasks.filter((task) => task.paused).map((task) => task.name);
  return names.length > 0 && h("span.user", `Paused: ${names.join(", ")}.`);
}

/** @param {import("../state/trouble.js").Trouble} trouble @param {Status} status */
function entry({ tone, name, label, what, advice, detail, since, rows, task }, status) {
  const [text, href] = rows !== undefined ? ["See the rows", link("rows", { task: name, state: rows || undefined })]
    : task ? ["Open the task", link("overview", { open: name })]
    : ["See the process", link("process")];
  return h(`li.trouble.${tone}`, { key: `${name} ${label}` },
    h("div.row",
      h("h3.user", name),
      pill(tone, label),
      since && h("span.soft", { title: date(since) }, `for ${roughSpan(between(since, status.time))}`)),
    h("div.says",
      h("p", what, " ", h("span.soft", advice)),
      detail && h("p.mono.user.clamp", detail)),
    h("a.button", { href, "aria-label": `${text}: ${name}, ${label}` }, text));
}
