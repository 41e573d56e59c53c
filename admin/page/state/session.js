// The token, which is kept until the tab is closed.

import { redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";

export const session = {
  token: recall("sessionStorage", "token"),
  /** Whether the page waits for a token. */
  locked: false,
};

let unlock = () => {};

/** Locks the page until a token is entered. @returns {Promise<void>} */
export function askForToken() {
  session.locked = true;
  redraw();
  return new Promise((resolve) => (unlock = resolve));
}

/** @param {string} token */
export function enterToken(token) {
  Object.assign(session, { token, locked: false });
  remember("sessionStorage", "token", token);
  unlock();
  redraw();
}

export function forgetToken() {
  remember("sessionStorage", "token", "");
  location.reload();
}
