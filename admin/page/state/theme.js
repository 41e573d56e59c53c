// Light or dark: the system's choice, unless the viewer has made one.

import { redraw } from "../lib/redraw.js";
import { recall, remember } from "../lib/storage.js";

const themes = ["auto", "dark", "light"];
const root = document.documentElement.dataset;
root.theme = recall("localStorage", "theme") || "auto";

export const theme = () => root.theme ?? "auto";

export function nextTheme() {
  root.theme = themes[(themes.indexOf(theme()) + 1) % themes.length];
  remember("localStorage", "theme", root.theme);
  redraw();
}
