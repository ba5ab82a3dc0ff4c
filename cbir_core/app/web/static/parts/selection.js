// Which images are selected. The selection lasts from view to view, so it can be gathered from several searches.

import { redraw } from "../core/redraw.js";
import { iconButton } from "./controls.js";

/** @type {Set<string>} */
export const selected = new Set();
/** @type {View | undefined} */
let view;
/** @type {string | undefined} Where a range starts. */
let last;

/** @param {View} shown */
export function selectIn(shown) {
  view = shown;
}

/** @param {string[]} ids @param {boolean} isSelected */
export function select(ids, isSelected = true) {
  for (const id of ids.flatMap((each) => view?.stacked?.get(each) ?? each)) {
    if (isSelected) selected.add(id);
    else selected.delete(id);
  }
  redraw();
}

export function selectNone() {
  selected.clear();
  last = undefined;
  redraw();
}

/**
 * With Shift, the images since the last click follow this one.
 * @param {Id} image @param {{shiftKey: boolean}} event
 */
export function toggle(image, { shiftKey }) {
  const [id, order] = [`${image}`, view?.images ?? []];
  const ends = shiftKey && last ? [order.indexOf(last), order.indexOf(id)] : [-1];
  select(ends.includes(-1) ? [id] : order.slice(Math.min(...ends), Math.max(...ends) + 1), !selected.has(id));
  last = id;
}

/** @param {Entry} image */
export const selectButton = ({ id }) =>
  iconButton("tick", "Select", (event) => toggle(id, event), {
    class: "icon select",
    id: `select-${id}`,
    "aria-pressed": selected.has(`${id}`),
  });
