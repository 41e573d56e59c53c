// Answers that a view fetches for itself. One holds still until the viewer asks again or leaves the view,
// unless the view wants it kept fresh.

import { redraw } from "../lib/redraw.js";
import { get, Refusal } from "./api.js";

/**
 * @template T
 * @typedef {{data?: T, error?: string, loading: boolean}} Answer The data stays while it is fetched again.
 */

/** @type {Map<string, Answer<any> & {at: number}>} By path. */
const answers = new Map();
let unwanted = new AbortController();

/**
 * Returns what is known of a route's answer, and fetches it if that is due.
 * @param {string} path
 * @param {number} [maxAge] In seconds.
 * @returns {Answer<any>}
 */
export function answerOf(path, maxAge = Infinity) {
  const answer = answers.get(path) ?? { loading: false, at: -Infinity };
  answers.set(path, answer);
  const due = answer.at === -Infinity || (!document.hidden && performance.now() - answer.at > maxAge * 1000);
  if (due && !answer.loading) fetchInto(answer, path);
  return answer;
}

/** @param {Answer<any> & {at: number}} answer @param {string} path */
async function fetchInto(answer, path) {
  Object.assign(answer, { loading: true, at: 0 });
  try {
    Object.assign(answer, { data: await get(path, unwanted.signal), error: undefined });
  } catch (err) {
    answer.error = err instanceof Refusal ? err.message : "the instance does not answer";
  }
  answer.loading = false;
  if (answer.at === 0) answer.at = performance.now(); // or else it was outdated meanwhile
  redraw();
}

/** Has every answer fetched again. */
export function outdateAnswers() {
  for (const answer of answers.values()) answer.at = -Infinity;
  redraw();
}

export function forgetAnswers() {
  unwanted.abort();
  unwanted = new AbortController();
  answers.clear();
}
