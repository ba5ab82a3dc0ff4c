// A line that says what just happened, and may offer to undo it.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";

const MILLISECONDS = 7000;
/** @type {{text: string, act?: () => unknown, label: string} | undefined} */
let current;
let timer = 0;

function dismiss() {
  current = undefined;
  redraw();
}

/** @param {string} text @param {() => unknown} [act] */
export function announce(text, act, label = "Undo") {
  current = { text, act, label };
  clearTimeout(timer);
  timer = setTimeout(dismiss, MILLISECONDS);
  redraw();
}

/**
 * It stays until it is dismissed, or another comes.
 * @param {string} text
 */
export function warn(text) {
  announce(text, dismiss, "OK");
  clearTimeout(timer);
}

/** @param {Error} failure */
export const complain = (failure) => announce(failure.message);

export function notice() {
  const { text, act, label } = current ?? {};
  const onclick = () => {
    dismiss();
    act?.();
  };
  return h(
    "div",
    { id: "status", role: "status" },
    text && h("div", { class: "toast" }, text, act && h("button", { onclick }, label)),
  );
}
