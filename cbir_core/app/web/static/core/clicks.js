// A click may put another control under the pointer. The second click of a double-click must not reach that one,
// nor undo the first.

/** @type {Element | null} */
let first = null;

/** @param {MouseEvent} event */
export function ignoreStrayClicks(event) {
  const control = /** @type {Element} */ (event.target).closest("a, button, dialog");
  if (event.detail <= 1) first = control;
  else if (control && (control !== first || control.matches("[aria-pressed]"))) {
    event.preventDefault();
    event.stopPropagation();
  }
}
