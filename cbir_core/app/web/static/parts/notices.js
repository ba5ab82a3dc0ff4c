// A line that says what just happened, and may offer to undo it.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";

const MILLISECONDS = 7000;
/** @type {{text: string, undo?: () => unknown} | undefined} */
let current;
let timer = 0;

function dismiss() {
  current = undefined;
  redraw();
}

/** @param {string} text @param {() => unknown} [undo] */
export function announce(text, undo) {
  current = { text, undo };
  clearTimeout(timer);
  timer = setTimeout(dismiss, MILLISECONDS);
  redraw();
}

/** @param {Error} failure */
export const complain = (failure) => announce(failure.message);

export function notice() {
  const { text, undo } = current ?? {};
  const onclick = () => {
    dismiss();
    undo?.();
  };
  return h(
    "div",
    { id: "status", role: "status" },
    text && h("div", { class: "toast" }, text, undo && h("button", { onclick }, "Undo")),
  );
}
