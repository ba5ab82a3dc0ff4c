// The address bar holds the state, so back, forward, reload and bookmarks need no code of their own.

import { h } from "./dom.js";
import { redraw } from "./redraw.js";

export const QUERY = ["image", "upload", "colors", "text", "region"];
export const FILTERS = ["folder", "where"];
/** What a new question or view leaves behind. Filters and settings carry over. */
const PASSING = [
  ...QUERY,
  "like",
  "unlike",
  "view",
  "find",
  "cluster",
  "branches",
  "match",
  "open",
  "field",
  "values",
  "value",
];

export const state = () => new URLSearchParams(location.search);

/** @param {string[]} keys @returns {Pairs} */
export const picked = (keys, from = state()) => [...from].filter(([key]) => keys.includes(key));

/**
 * What a step of the history knows beside its address.
 * @returns {Step}
 */
export function step() {
  if (!history.state) history.replaceState(newStep(), "");
  return history.state;
}

/** @returns {Step} */
export const newStep = () => ({ id: Math.random().toString(36).slice(2) });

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
 * The address of a new question or view.
 * @param {Changes} changes
 */
export const fresh = (changes) => changed({ ...Object.fromEntries(PASSING.map((key) => [key, null])), ...changes });

/** @param {string} key @param {string} value */
export const without = (key, value) => ({
  [key]: state()
    .getAll(key)
    .filter((each) => each !== value),
});

/**
 * Take a step that Back undoes. One with a new id starts at the top.
 * @param {string} address @param {Step} next
 */
export function go(address, next = newStep()) {
  const isNew = address !== (location.search || "?") || step().ranked !== next.ranked;
  // All that is done in a phone's drawer makes one step, which is the drawer's own.
  history[isNew && step().drawerFrom === undefined ? "pushState" : "replaceState"](next, "", address);
  redraw();
}

/** @param {Changes} changes */
export const refine = (changes) =>
  go(changed({ open: null, ...changes }), { ...newStep(), drawerFrom: step().drawerFrom });

/**
 * Change this step, and stay in place.
 * @param {Changes} changes @param {Partial<Step>} notes
 */
export function amend(changes, notes = {}) {
  history.replaceState({ ...step(), ...notes }, "", changed(changes));
  redraw();
}

/** @param {string} address @param {Properties} properties @param {Child[]} children */
export function link(address, properties, ...children) {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(address);
  };
  return h("a", { href: address, onclick, ...properties }, ...children);
}
