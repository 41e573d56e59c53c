// Settings that outlive a reload. A browser may forbid storage; the page then forgets them.

/** @typedef {"sessionStorage" | "localStorage"} Area */

/** Instances behind one proxy share an origin, so the path is part of the key. @param {string} name */
const key = (name) => `lastcall.${name} ${location.pathname}`;

/** @param {Area} area @param {string} name */
export function recall(area, name) {
  try {
    return window[area].getItem(key(name)) ?? "";
  } catch {
    return "";
  }
}

/** @param {Area} area @param {string} name @param {string} value */
export function remember(area, name, value) {
  try {
    window[area].setItem(key(name), value);
  } catch {
    // It holds until the next reload.
  }
}
