// Drawing: elements, numbers and charts. Nothing on the page is parsed as
// markup, so row keys and error texts stay text.

const svgTags = new Set(["svg", "polyline", "polygon"]);

// h describes an element: h("p.note.bad", {title: "…"}, "text", child, [more]).
// Children that are false, null or empty are left out.
function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const first = children[0];
  const attrs = first?.constructor === Object && !first.tag ? children.shift() : {};
  return { tag, attrs: { class: classes.join(" "), ...attrs }, children };
}

// draw makes parent's children match the description, changing only what
// differs, so that focus, selection and scrolling survive an update.
function draw(parent, children) {
  const wanted = children.flat(Infinity).filter((child) => child || child === 0);
  const keys = new Set(wanted.map((child) => child.attrs?.key));
  for (const node of [...parent.childNodes]) {
    if (node.key !== undefined && !keys.has(node.key)) node.remove();
  }
  wanted.forEach((child, i) => {
    const key = child.attrs?.key;
    const nodes = [...parent.childNodes].slice(i);
    let node = key === undefined ? nodes[0] : nodes.find((n) => n.key === key);
    if (!node || node.key !== key || node.localName !== child.tag) node = create(child.tag);
    if (node !== nodes[0]) parent.insertBefore(node, nodes[0] ?? null);
    if (child.tag) update(node, child);
    else if (node.data !== String(child)) node.data = child;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function create(tag) {
  if (!tag) return document.createTextNode("");
  return svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

function update(node, { attrs: { key, onclick, style, ...attrs }, children }) {
  node.key = key;
  node.onclick = onclick ?? null;
  for (const name of node.getAttributeNames()) {
    if (!(name in attrs)) node.removeAttribute(name);
  }
  for (const [name, value] of Object.entries(attrs)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  Object.assign(node.style, style);
  draw(node, children);
}

const count = (n) => Math.round(n).toLocaleString("en-US");
const perSecond = (n) => (n > 0 && n < 10 ? n.toFixed(1) : count(n));
const plural = (n, word) => `${count(n)} ${word}${n === 1 ? "" : "s"}`;
const percent = (part, whole) => `${whole > 0 ? Math.min(100, Math.max(0, (100 * part) / whole)) : 0}%`;

function span(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)}\u00a0ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(1))}\u00a0s`;
  const minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
  if (hours < 1) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} days`;
}

const chartSeconds = 120;

// chart draws points, each {at, value}, from zero up. Its time axis grows
// with the history, so that a page just opened is not mostly blank.
function chart({ label, value, aside, tone, points, format }) {
  const end = points.at(-1)?.at ?? 0;
  const width = Math.max(10, end - (points[0]?.at ?? 0));
  const peak = Math.max(0, ...points.map((p) => p.value));
  const x = (p) => (100 - (100 * (end - p.at)) / width).toFixed(2);
  const line = points.map((p) => `${x(p)},${(100 - (94 * p.value) / (peak || 1)).toFixed(2)}`).join(" ");
  return h(`figure.${tone}`,
    h("figcaption", h("b", value), label, h("span.push", aside)),
    h("svg.chart", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
      points.length > 1 && [
        h("polygon", { points: `${x(points[0])},100 ${line} 100,100` }),
        h("polyline", { points: line }),
      ]),
    h("div.scale", h("span", `last ${Math.round(width)} s`), h("span", `peak ${format(peak)}`)));
}

