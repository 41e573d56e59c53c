// Charts of a task's last two minutes.

import { h } from "../lib/dom.js";
import { instance } from "../state/instance.js";

/** @typedef {{at: number, value: number}} Point */

/** @param {string} task @param {"rate" | "pending"} field @returns {Point[]} */
export function series(task, field) {
  return (instance.samples.get(task) ?? []).flatMap(({ at, [field]: value }) => (value === undefined ? [] : [{ at, value }]));
}

/** The time axis grows with the history, so that a page just opened is not mostly blank. @param {Point[]} points */
const secondsShown = (points) => Math.max(10, (points.at(-1)?.at ?? 0) - (points[0]?.at ?? 0));

/** @param {Point[]} points */
const peakOf = (points) => Math.max(0, ...points.map((p) => p.value));

/** The bare curve, from zero up. @param {Point[]} points */
export function curve(points) {
  const end = points.at(-1)?.at ?? 0, width = secondsShown(points), peak = peakOf(points) || 1;
  const x = (/** @type {Point} */ p) => (100 - (100 * (end - p.at)) / width).toFixed(1);
  const line = points.map((p) => `${x(p)},${(100 - (94 * p.value) / peak).toFixed(1)}`).join(" ");
  return h("svg.curve", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
    points.length > 1 && [h("polygon", { points: `${x(points[0])},100 ${line} 100,100` }), h("polyline", { points: line })]);
}

/**
 * @param {object} chart
 * @param {import("../state/types.js").Tone} chart.tone
 * @param {string} chart.value The present figure.
 * @param {string} chart.label
 * @param {import("../lib/dom.js").Child} chart.aside
 * @param {Point[]} chart.points
 * @param {(n: number) => string} chart.format
 */
export function chart({ tone, value, label, aside, points, format }) {
  return h(`figure.${tone}`,
    h("figcaption", h("b", value), h("span.grow", label), h("span", aside)),
    curve(points),
    h("div.scale", h("span", `last ${Math.round(secondsShown(points))} s`), h("span", `peak ${format(peakOf(points))}`)));
}
