// Elements are built, never parsed from strings, so a file name can only ever be text.

/**
 * @template {keyof Page} Selector
 * @param {Selector} selector
 */
export const $ = (selector) => /** @type {Page[Selector]} */ (document.querySelector(selector));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Properties} properties
 * @param {(Child | Child[])[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  const { style = {}, onclick = null, ...attributes } = properties;
  for (const [key, value] of Object.entries(style)) made.style.setProperty(key, `${value}`);
  for (const [key, value] of Object.entries(attributes)) if (value !== undefined) made.setAttribute(key, `${value}`);
  made.onclick = onclick;
  made.append(...children.flat().flatMap((child) => child || []));
  return made;
}

const ICONS = {
  like: "M7 11v9H4v-9zM7 11l4-7c2 0 3 1 2.5 3L13 10h5.5c1 0 1.7 1 1.4 2l-1.8 6.6c-.2.8-1 1.4-1.8 1.4H7",
  unlike: "M7 13V4H4v9zM7 13l4 7c2 0 3-1 2.5-3L13 14h5.5c1 0 1.7-1 1.4-2l-1.8-6.6c-.2-.8-1-1.4-1.8-1.4H7",
  enlarge: "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
  close: "M6 6l12 12M18 6L6 18",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
};

/** @param {keyof typeof ICONS} icon @param {string} label @param {() => void} onclick @param {Properties} properties */
export function iconButton(icon, label, onclick, properties = {}) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  path.setAttribute("d", ICONS[icon]);
  svg.append(path);
  return element("button", { class: "icon", title: label, "aria-label": label, onclick, ...properties }, svg);
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {string} title @param {Child[]} note */
export function heading(title, ...note) {
  return [element("h1", {}, title), element("p", { class: "note" }, ...note)];
}

/** @param {string} title @param {string} text @param {string} [role] */
export function message(title, text, role) {
  return element("div", { class: "message", role }, element("h1", {}, title), element("p", {}, text));
}

let statusTimer = 0;

/** @param {string} text */
export function announce(text) {
  $("#status").textContent = text;
  clearTimeout(statusTimer);
  statusTimer = setTimeout(() => $("#status").replaceChildren(), 5000);
}
