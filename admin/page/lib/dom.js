// Drawing. Nothing on the page is parsed as markup, so row keys, errors and replies stay text.

/**
 * @typedef {Record<string, any>} Attrs Attributes, and these: `key` tells an element from its siblings from one
 *   drawing to the next, `on…` are handlers, `style` is an object, and `chosen` is the value of a select.
 *   One that is false or undefined is left out.
 * @typedef {Description | string | number | boolean | null | undefined | Children} Child
 * @typedef {{[index: number]: Child, length: number}} Children An array; a type cannot name its own array directly.
 */

/** An element that is yet to be drawn. */
export class Description {
  /** @param {string} tag @param {Attrs} attrs @param {Child[]} children */
  constructor(tag, attrs, children) {
    this.tag = tag;
    this.attrs = attrs;
    this.children = children;
  }
}

/**
 * Describes an element, as in `h("p#id.note", {title: "…"}, "text", child, [more])`.
 * Children that are false, null or empty are left out.
 * @param {string} spec
 * @param {...(Attrs | Child)} rest
 */
export function h(spec, ...rest) {
  const [name, ...classes] = spec.split(".");
  const [tag, id] = name.split("#");
  const attrs = /** @type {Attrs} */ (rest[0]?.constructor === Object ? rest.shift() : {});
  const allClasses = [...classes, attrs.class].filter(Boolean).join(" ");
  return new Description(tag, { id, ...attrs, class: allClasses || undefined }, /** @type {Child[]} */ (rest));
}

/** @type {WeakMap<Node, Attrs>} What each element was last drawn with. */
const drawn = new WeakMap();

/**
 * Makes the children of parent match their descriptions. It changes only what differs,
 * so that the focus, typed text and a selection survive.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function draw(parent, children) {
  const wanted = flatten(children);
  /** @type {Map<string, ChildNode[]>} */
  const spare = Map.groupBy(parent.childNodes, (node) => kind(node.nodeName.toLowerCase(), drawn.get(node)));
  const nodes = wanted.map((child) => {
    const [tag, attrs] = child instanceof Description ? [child.tag, child.attrs] : ["#text"];
    return spare.get(kind(tag, attrs))?.shift() ?? create(tag);
  });
  for (const node of [...spare.values()].flat()) node.remove();

  let place = parent.firstChild;
  wanted.forEach((child, i) => {
    const node = nodes[i];
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
    if (child instanceof Description) update(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
}

/** @param {Child} child @returns {(Description | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child instanceof Description) return [child];
  return child || child === 0 ? [String(child)] : [];
}

/** A node is reused only for a description of its own kind. @param {string} tag @param {Attrs} [attrs] */
const kind = (tag, attrs) => `${tag} ${attrs?.key ?? ""}`;

/** @param {string} tag */
function create(tag) {
  if (tag === "#text") return document.createTextNode("");
  if (["svg", "polyline", "polygon"].includes(tag)) return document.createElementNS("http://www.w3.org/2000/svg", tag);
  return document.createElement(tag);
}

/** @param {HTMLElement} element @param {Description} description */
function update(element, { attrs, children }) {
  const before = drawn.get(element) ?? {};
  drawn.set(element, attrs);
  for (const name of Object.keys({ ...before, ...attrs })) {
    const value = attrs[name];
    if (name === "key" || name === "chosen" || value === before[name]) continue;
    if (name === "style") Object.assign(element.style, { cssText: "" }, value);
    else if (name.startsWith("on") || name === "checked") Object.assign(element, { [name]: value ?? null });
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  draw(element, children);
  if (attrs.chosen !== before.chosen) Object.assign(element, { value: attrs.chosen }); // after its options
}
