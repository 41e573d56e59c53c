// The start of the page: it follows the status, and draws the view that the address names.
//
// Imports point down this list:
//   views/   functions from the state to descriptions of elements
//   state/   the status, fetched lists, pressed buttons, the address, the token
//   lib/     drawing, formatting and storage, which know nothing of lastcall

import { draw, h } from "./lib/dom.js";
import { onRedraw, redraw } from "./lib/redraw.js";
import { forgetOutcomes } from "./state/actions.js";
import { address, onArrival } from "./state/address.js";
import { follow } from "./state/feed.js";
import { instance } from "./state/instance.js";
import { forgetAnswers } from "./state/remote.js";
import { session } from "./state/session.js";
import { fleet } from "./views/fleet.js";
import { footer, header, headline } from "./views/frame.js";
import { login } from "./views/login.js";
import { overview } from "./views/overview.js";
import { process } from "./views/process.js";
import { rows } from "./views/rows.js";
import { stop } from "./views/stop.js";
import { story } from "./views/story.js";

const views = new Map(Object.entries({ overview, rows, row: story, fleet, process }));
const app = /** @type {HTMLElement} */ (document.getElementById("app"));

/** Whether the view is new, so that the keyboard and the scrollbar should go to its start. */
let arrived = true;

function content() {
  if (session.locked) return login();
  const { status, offline, lastStop } = instance;
  const { view, params } = address();
  const stale = offline && status?.state !== "stopped";
  return [
    stale && h("p#notice.banner.bad.user", { key: "notice", role: "alert" },
      offline, status && " This is the last that was seen of it.", " Trying again…"),
    lastStop && stop(lastStop),
    status && h("div#view.stack", { key: view, class: stale && "stale" }, (views.get(view) ?? overview)(status, params)),
  ];
}

onRedraw(() => {
  const focused = document.activeElement;
  document.title = `${headline().text} · lastcall`;
  draw(app, [header(), h("main.stack", { tabindex: -1 }, content()), footer()]);
  if (arrived && instance.status) {
    arrived = false;
    focus(app.querySelector("[data-target]"));
  } else if (session.locked && document.activeElement?.matches("body, main")) {
    focus(app.querySelector("#token"));
  } else if (focused && !focused.isConnected) {
    app.querySelector("main")?.focus({ preventScroll: true });
  }
});

/** @param {HTMLElement | null} element */
function focus(element) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: "center" });
}

onArrival(() => {
  forgetAnswers();
  forgetOutcomes();
  scrollTo(0, 0);
  arrived = true;
  redraw();
});

redraw();
follow();
