// Small pieces that many views use.

import { h } from "../lib/dom.js";
import { between, date, percent, roughSpan, words } from "../lib/format.js";
import { outcomeAt } from "../state/actions.js";
import { link } from "../state/address.js";

/** @import { Attrs, Child } from "../lib/dom.js" */
/** @import { Tone } from "../state/types.js" */

/** @type {Record<string, Tone>} For the states of processes, services and rows, and the outcomes of attempts. */
const tones = {
  running: "good", finished: "good", done: "good",
  starting: "info", pending: "info", revived: "info",
  lame_duck: "warn", draining: "warn", stopping: "warn", cancelled: "warn", waiting: "warn", blocked: "warn", retry: "warn",
  interrupted: "bad", failed: "bad", abandoned: "bad", lost: "bad", dead: "bad",
};

/** @param {string} state */
export const toneOf = (state) => tones[state] ?? "idle";

/** @param {string} state */
export const stateWords = (state) => (state === "new" ? "not started" : words(state));

/** @param {Tone} tone @param {string} text */
export const pill = (tone, text) => h(`span.pill.${tone}`, text);

/** @param {string} state */
export const statePill = (state) => pill(toneOf(state), stateWords(state));

/** @param {string} title @param {...Child} body */
export const section = (title, ...body) => h("section", { key: title, "aria-label": title }, h("h2", title), body);

/** One entry of a dl.facts. @param {string} name @param {...Child} value */
export const fact = (name, ...value) => h("div", { key: name }, h("dt", name), h("dd.user", value));

/** @param {Tone} tone @param {number} part @param {number} total */
export const meter = (tone, part, total) => h(`div.meter.${tone}`, h("div", { style: { width: percent(part, total) } }));

/** @param {...Child} text */
export const empty = (...text) => h("p.empty.user", { key: "empty" }, text);

/** A time, as its distance from now by the instance's clock. @param {string} time @param {string} now */
export function when(time, now) {
  const ago = between(time, now);
  return h("time", { datetime: time, title: date(time) }, ago > -1 ? `${roughSpan(ago)} ago` : `in ${roughSpan(-ago)}`);
}

/** A row's key, which leads to its story. @param {string} task @param {string} key */
export const rowLink = (task, key) => h("a.mono.user", { href: link("row", { task, key }) }, key || "(empty key)");

/**
 * A button whose outcome shows at a place. While the place is busy it keeps the focus, but does nothing.
 * @param {string} place
 * @param {string} text
 * @param {() => void} press
 * @param {Attrs & {off?: boolean}} [more] Off disables it in the same way.
 */
export function button(place, text, press, { off, ...attrs } = {}) {
  const disabled = off || outcomeAt(place)?.state === "busy";
  return h("button", { type: "button", "aria-disabled": disabled, onclick: disabled ? undefined : press, ...attrs }, text);
}

/** What became of the last press at a place. It is always there, so that a screen reader hears it change. @param {string} place */
export function outcome(place) {
  const { state, text } = outcomeAt(place) ?? {};
  return h("span.outcome.user", { key: "outcome", role: "status", class: state }, text);
}

/**
 * Shows a fetched answer, or why there is none.
 * @template T
 * @param {import("../state/remote.js").Answer<T>} answer
 * @param {(data: T) => Child} show
 */
export function fetched({ data, error }, show) {
  return [
    error && h("p.note.bad.user", { key: "error", role: "alert" }, h("b", data ? "This is out of date: " : "This could not be loaded: "), error),
    data ? show(data) : !error && empty("Loading…"),
  ];
}

/** The fields of a submitted form. @param {SubmitEvent} event @returns {Record<string, string>} */
export function submitted(event) {
  event.preventDefault();
  const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
  return Object.fromEntries([...fields].map(([name, value]) => [name, String(value)]));
}
