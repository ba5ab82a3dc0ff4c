// The address bar holds the whole state, so back, forward, reload and bookmarks need no code of their own.

import { element } from "./dom.js";

export const QUESTION = ["image", "upload", "colors", "text", "region", "like", "unlike"];
const ABOUT_THE_PICTURE = ["photo"];
const PLACE = ["view", "cluster"];

export const state = () => new URLSearchParams(location.search);

export const isSearch = () => ["image", "upload", "colors", "text", "like"].some((key) => state().has(key));

/**
 * The address with these changes. An empty value removes its key.
 * @param {Changes} changes
 */
export function changed(changes) {
  const next = state();
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    for (const each of [value].flat()) if (each || each === 0) next.append(key, `${each}`);
  }
  return `?${next}`;
}

/**
 * The address of a new question or view. Settings such as the scheme carry over.
 * @param {Changes} changes
 */
export function fresh(changes) {
  return changed({ ...Object.fromEntries([...QUESTION, ...ABOUT_THE_PICTURE, ...PLACE].map((key) => [key, null])), ...changes });
}

/** @param {string} address */
export function go(address, { keepPlace = false } = {}) {
  if (address !== location.search) history.pushState(null, "", address);
  dispatchEvent(new CustomEvent("statechange", { detail: { keepPlace } }));
}

/** @param {Changes} changes */
export const refine = (changes) => go(changed(changes), { keepPlace: true });

/** @param {string} address @param {Properties} properties @param {Child[]} children */
export function link(address, properties, ...children) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(address);
  };
  return element("a", { href: address, onclick, ...properties }, ...children);
}

/** @param {Catalog} catalog */
export const currentScheme = (catalog) =>
  catalog.schemes.find((scheme) => scheme.name === state().get("scheme")) ?? catalog.schemes[0];
