// The address holds the view, as in #rows?task=push&state=dead, so that a link shows a colleague the same.
// It is all in the fragment, which no proxy rewrites or logs.

import { redraw } from "../lib/redraw.js";

/** @typedef {Record<string, string | string[] | undefined>} Params Undefined ones are left out. */

export function address() {
  const [, view, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view: view || "overview", params: new URLSearchParams(query) };
}

/** Adds a query to a path. @param {string} path @param {Params} params */
export function withQuery(path, params) {
  const pairs = Object.entries(params).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, value]));
  return pairs.length > 0 ? `${path}?${new URLSearchParams(pairs)}` : path;
}

/** @param {string} view @param {Params} [params] */
export const link = (view, params = {}) => withQuery(`#${view}`, params);

let arrive = () => {};

/** Goes to a link. Going to the present one loads its view afresh. @param {string} href */
export function go(href) {
  if (href === location.hash) arrive();
  else location.hash = href;
}

/** @param {() => void} listener It is called whenever a link is followed, the present one included. */
export function onArrival(listener) {
  arrive = listener;
  addEventListener("hashchange", listener);
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("a")?.href === location.href) listener();
  });
}

/** Notes a small change to the view, which is not worth a step of the Back button. @param {string} view @param {Params} params */
export function amend(view, params) {
  history.replaceState(null, "", link(view, params));
  redraw();
}
