// On a phone the panel is a drawer, closed until it is wanted, so that the results have the screen.

import { redraw } from "../core/redraw.js";

export const drawer = { isOpen: false };

/** @param {boolean} isOpen */
function set(isOpen) {
  drawer.isOpen = isOpen;
  redraw();
}

export const openPanel = () => set(true);
export const closePanel = () => set(false);
