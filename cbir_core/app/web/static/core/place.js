// Where the user is in each step of the history: the cell at the top of the screen, and the focus. It is noted before
// every draw and put back after it, whether the draw is for Back, a reload, a commit or a new window size.

import { anchor, beside, focusedKey, locate, reveal } from "./grid.js";
import { redraw } from "./redraw.js";

const KEPT = 100;
/** @type {Map<string, Place>} */
const places = new Map(JSON.parse(sessionStorage.getItem("places") ?? "[]"));
/** @type {string | undefined} The step whose view is on the screen. */
let showing;
/** @type {string | undefined} */
let toFocus;

export function notePlace() {
  if (!showing) return;
  const [active, key] = [document.activeElement, focusedKey()];
  const focus = active?.closest("main") ? active.id : undefined;
  places.delete(showing);
  places.set(showing, { scrolled: scrollY, anchor: anchor(), focus, focusedCell: key ? anchor(key) : undefined });
}

/** @param {string} step */
export function restoreScroll(step) {
  const { scrolled = 0, anchor } = places.get(step) ?? {};
  const now = anchor && locate(anchor);
  const target = now ? now.top - anchor.offset : scrolled;
  if (Math.abs(target - scrollY) >= 1) scrollTo(0, target);
}

/**
 * After a draw. Without a step, what is on the screen is no view, and no place in it is worth keeping.
 * @param {string} [step]
 */
export function settle(step) {
  const [active, hasArrived] = [document.activeElement, step !== showing];
  const { focus, focusedCell } = (step && places.get(step)) || {};
  const isLost = active === document.body ? hasArrived || focus : hasArrived && active?.closest(".card");
  // A control's id is its role and its cell's key.
  const heir = focusedCell && focus?.replace(/-.*/, `-${locate(focusedCell)?.key}`);
  const wanted = toFocus ?? (isLost && step && (showing || focus) ? (heir ?? focus ?? "view") : undefined);
  if (wanted) (document.getElementById(wanted) ?? document.getElementById("view"))?.focus({ preventScroll: true });
  [showing, toFocus] = [step, undefined];
}

/**
 * Bring a cell onto the screen, with the focus on one of its controls.
 * @param {string} role @param {string} key
 */
export function moveTo(role, key) {
  reveal(key);
  focusOn(`${role}-${key}`);
}

/**
 * After the next draw, as when the control that had the focus is about to go.
 * @param {string} id
 */
export function focusOn(id) {
  toFocus = id;
  redraw();
}

/** @param {KeyboardEvent} event */
export function walkWithArrows(event) {
  const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const [from, role] = [focusedKey(), document.activeElement?.id.split("-")[0]];
  if (!move || !from || !role || event.altKey || event.metaKey || !document.activeElement?.id.endsWith(`-${from}`))
    return;
  event.preventDefault();
  const to = beside(from, move[0], move[1]);
  if (to) moveTo(role, to);
}

history.scrollRestoration = "manual";
addEventListener("pagehide", () => {
  notePlace();
  sessionStorage.setItem("places", JSON.stringify([...places].slice(-KEPT)));
});
