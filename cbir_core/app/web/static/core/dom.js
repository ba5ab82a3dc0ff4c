// The page is described afresh at each draw, and only the differences reach the document. So an element that stays
// keeps its focus, its picture and what was typed into it. Nothing is parsed from strings: a file name is only text.

const SVG = new Set(["svg", "path", "polygon"]);
/** Set only when the description changes, so that a draw does not undo what the user is doing. */
const LIVE = new Set(["value", "checked", "open"]);
/** @type {WeakMap<Node, {key: string, child: Described | string}>} */
const drawn = new WeakMap();

/**
 * Describes an element. Its `key` tells it from its siblings wherever it moves, and `after` gets it once it is drawn.
 * @param {string} tag @param {Properties} properties @param {Child[]} children
 * @returns {Described}
 */
export const h = (tag, properties = {}, ...children) => ({ tag, properties, children });

/**
 * A description that is given again, the very same object, costs nothing.
 * @param {Element} parent @param {Child[]} children
 */
export function render(parent, ...children) {
  const focused = document.activeElement;
  /** @type {(() => void)[]} */
  const afters = [];
  fill(parent, children, afters);
  // An element that is moved among its siblings loses the focus.
  if (focused instanceof HTMLElement && document.activeElement === document.body)
    focused.focus({ preventScroll: true });
  for (const after of afters) after();
}

/**
 * Without a key a child goes by its place, which a sibling that is left out does not change.
 * @param {Child} child
 * @returns {[string, Described | string][]}
 */
function keyed(child, place = "") {
  if (Array.isArray(child)) return child.flatMap((each, at) => keyed(each, `${place}.${at}`));
  if (!child) return [];
  return [[typeof child === "string" ? place : `${child.tag} ${child.properties.key ?? place}`, child]];
}

/** @param {Element} parent @param {Child[]} children @param {(() => void)[]} afters */
function fill(parent, children, afters) {
  const wanted = new Map(keyed(children));
  const kept = new Map([...parent.childNodes].map((node) => [drawn.get(node)?.key ?? node, node]));
  for (const [key, node] of kept) if (typeof key !== "string" || !wanted.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child);
    const before = drawn.get(node)?.child;
    if (child !== before) {
      if (typeof child === "string") node.nodeValue = child;
      else
        update(/** @type {HTMLElement} */ (node), typeof before === "object" ? before.properties : {}, child, afters);
      drawn.set(node, { key, child });
    }
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Described | string} child */
function create(child) {
  if (typeof child === "string") return document.createTextNode(child);
  return SVG.has(child.tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", child.tag)
    : document.createElement(child.tag);
}

/** @param {HTMLElement} element @param {Properties} before @param {Described} described @param {(() => void)[]} afters */
function update(element, before, { properties, children }, afters) {
  fill(element, children, afters); // a select needs its options before its value
  for (const name of Object.keys({ ...before, ...properties })) {
    const value = properties[name];
    if (name === "after") afters.push(() => properties.after?.(element));
    else if (name === "key" || value === before[name]) continue;
    else if (name === "style") restyle(element, before.style ?? {}, properties.style ?? {});
    else if (name.startsWith("on") || LIVE.has(name)) Object.assign(element, { [name]: value ?? null });
    else if (value === undefined || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
    else element.setAttribute(name, `${value}`);
  }
}

/** @param {HTMLElement} element @param {Style} before @param {Style} now */
function restyle(element, before, now) {
  for (const name of Object.keys({ ...before, ...now })) {
    if (now[name] !== before[name]) element.style.setProperty(name, `${now[name] ?? ""}`);
  }
}
