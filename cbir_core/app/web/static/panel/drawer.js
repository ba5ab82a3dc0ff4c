// On a phone the panel is a drawer, closed until it is wanted, so that the results have the screen.
// It is a step of the history, so Back closes it.

import { amend, step } from "../core/address.js";
import { redraw } from "../core/redraw.js";

export const isDrawerOpen = () => step().drawerFrom !== undefined;

export function openPanel() {
  if (!isDrawerOpen()) history.pushState({ ...step(), drawerFrom: location.search }, "");
  redraw();
}

/** What was chosen in it stays, as a step of its own. */
export function closePanel() {
  if (step().drawerFrom === location.search) history.back();
  else if (isDrawerOpen()) amend({}, { drawerFrom: undefined });
}
