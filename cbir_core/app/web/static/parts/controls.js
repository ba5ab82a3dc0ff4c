// Small things that every part of the page is made of.

import { h } from "../core/dom.js";
import { announce } from "./notices.js";

const ICONS = {
  like: "M7 11v9H4v-9zM7 11l4-7c2 0 3 1 2.5 3L13 10h5.5c1 0 1.7 1 1.4 2l-1.8 6.6c-.2.8-1 1.4-1.8 1.4H7",
  unlike: "M7 13V4H4v9zM7 13l4 7c2 0 3-1 2.5-3L13 14h5.5c1 0 1.7-1 1.4-2l-1.8-6.6c-.2-.8-1-1.4-1.8-1.4H7",
  star: "M12 3.5l2.6 5.5 6 .8-4.4 4.2 1.1 6-5.3-2.9L6.7 20l1.1-6L3.4 9.8l6-.8z",
  enlarge: "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  tick: "M5 12.5l4.5 4.5L19 7.5",
  undo: "M9 5L4 10l5 5M4 10h10.5a4.5 4.5 0 010 9H11",
  close: "M6 6l12 12M18 6L6 18",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) => h("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: ICONS[name] }));

/** @param {keyof typeof ICONS} name @param {string} label @param {(event: MouseEvent) => unknown} onclick @param {Properties} properties */
export const iconButton = (name, label, onclick, properties = {}) =>
  h(
    "button",
    { type: "button", class: `icon ${name}`, title: label, "aria-label": label, onclick, ...properties },
    icon(name),
  );

/** @param {Child} label @param {() => unknown} onclick @param {Properties} properties */
export const button = (label, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, label);

/**
 * @param {string} label @param {string[][]} choices each a value and its name
 * @param {string} value @param {(value: string) => unknown} choose
 */
export function select(label, choices, value, choose) {
  const options = choices.map(([value, name]) => h("option", { key: value, value }, name));
  const key = choices.map(([value]) => value).join();
  return h(
    "label",
    { class: "choice" },
    h("span", {}, label),
    h("select", { key, value, onchange: (event) => choose(event.target.value) }, options),
  );
}

/**
 * @param {Properties} properties @param {(values: Record<string, string>, form: HTMLFormElement) => unknown} submit
 * @param {Child[]} children
 */
export function form(properties, submit, ...children) {
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const element = /** @type {HTMLFormElement} */ (event.currentTarget);
    submit(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, `${value}`.trim()])), element);
  };
  return h("form", { ...properties, onsubmit }, children);
}

/**
 * The fields that people can set, for a box to offer.
 * @param {string} id @param {Catalog} catalog
 */
export const fieldNames = (id, { fields, facts }) =>
  h(
    "datalist",
    { id },
    fields.filter((name) => !facts.includes(name)).map((value) => h("option", { value })),
  );

/** @param {Progress} progress */
export const progressWords = ({ label, done, total }) =>
  total > 1 ? `${label}: ${done.toLocaleString()} of ${total.toLocaleString()}` : `${label}…`;

/**
 * A path or a folder's name. If it is too long it loses its start, since its end tells it from others.
 * @param {string} text
 */
export const place = (text, title = text) => h("span", { class: "place", title }, h("bdi", { dir: "ltr" }, text));

/** @param {Child} title @param {Child} note @param {Child[]} tools */
export const heading = (title, note, ...tools) =>
  h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "note" }, note)),
    tools.length > 0 && h("div", { class: "tools" }, tools),
  );

/** @param {string} title @param {Child} text @param {Child[]} actions */
export const message = (title, text, ...actions) =>
  h("div", { class: "message" }, h("h2", {}, title), h("p", {}, text), h("div", { class: "tools" }, actions));

/** @param {string} text @param {string} what */
export async function copy(text, what) {
  // Without HTTPS or localhost there is no clipboard API.
  const copied = await navigator.clipboard?.writeText(text).then(
    () => true,
    () => false,
  );
  if (copied) announce(`Copied ${what}.`);
  else prompt(`Copy ${what}:`, text);
}
