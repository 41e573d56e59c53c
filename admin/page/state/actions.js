// What became of each button that was pressed, for showing beside it.

import { redraw } from "../lib/redraw.js";
import { Refusal } from "./api.js";

/** @typedef {{state: "busy" | "done" | "failed", text: string}} Outcome */

/** A button stays busy for at least this many milliseconds, so that a double click is one press. */
const leastBusy = 700;

/** @type {Map<string, Outcome>} By a name for the place on the page. */
const outcomes = new Map();

/** @param {string} place */
export const outcomeAt = (place) => outcomes.get(place);

/** @param {string} place @param {Outcome} outcome */
export function setOutcome(place, outcome) {
  outcomes.set(place, outcome);
  redraw();
}

/**
 * Does the work of a button, unless that place is busy.
 * @param {string} place
 * @param {string} doing What shows meanwhile, such as "Retrying…".
 * @param {() => Promise<string>} work It returns the result in words.
 */
export async function act(place, doing, work) {
  if (outcomeAt(place)?.state === "busy") return;
  setOutcome(place, { state: "busy", text: doing });
  const [result] = await Promise.allSettled([work(), new Promise((resolve) => setTimeout(resolve, leastBusy))]);
  if (result.status === "fulfilled") return setOutcome(place, { state: "done", text: result.value });
  const text = result.reason instanceof Refusal ? `Failed: ${result.reason.message}` : "No answer came, so it may or may not have been done.";
  setOutcome(place, { state: "failed", text });
}

/** Forgets all but the actions that are still under way. */
export function forgetOutcomes() {
  for (const [place, { state }] of outcomes) {
    if (state !== "busy") outcomes.delete(place);
  }
}
