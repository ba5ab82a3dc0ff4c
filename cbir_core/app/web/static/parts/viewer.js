// The larger view. It is a step of the history, so Back closes it.

import { amend, go, link, state, step } from "../core/address.js";
import { h } from "../core/dom.js";
import { moveTo } from "../core/place.js";
import { record } from "../core/records.js";
import { ask } from "../core/server.js";
import { catalogLine } from "./cards.js";
import { button, copy, iconButton } from "./controls.js";
import { fieldsOf } from "./fields.js";
import { notice } from "./notices.js";
import { chips, figure } from "./pictures.js";
import { searchWith } from "./question.js";
import { starButton } from "./shortlists.js";
import { baseName } from "./words.js";

const SEARCHED_COLORS = 5;
/** @type {{id: string, step: Step, marks: Changes} | undefined} As last drawn, while it is open. */
let last;
/** @type {{id: string, at: number} | undefined} Where the open image last was in the view. */
let seat;
let isLeaving = false;

function close() {
  if (!state().has("open") || isLeaving) return;
  if (!step().isOverView) return amend({ open: null });
  isLeaving = true;
  history.back();
}

/**
 * Back in the view, the image last seen has the focus, and the marks made meanwhile stand.
 * @param {NonNullable<typeof last>} left
 */
function returnFrom({ id, step: { ranked }, marks }) {
  amend(marks, { ranked });
  moveTo("enlarge", id);
}

/** @param {Catalog} catalog @param {View} view */
export function viewer(catalog, view) {
  const id = state().get("open");
  /** @param {HTMLElement} element */
  const after = (element) => {
    const dialog = /** @type {HTMLDialogElement} */ (element);
    if (id && !dialog.open && !isLeaving) dialog.showModal();
    if (!id && dialog.open) dialog.close();
    const left = !id && last?.step.id === step().id && last;
    if (left) queueMicrotask(() => returnFrom(left));
    last = id
      ? { id, step: step(), marks: { like: state().getAll("like"), unlike: state().getAll("unlike") } }
      : undefined;
    isLeaving &&= Boolean(id);
  };
  /** @param {MouseEvent} event */
  const onclick = (event) => void (event.target === event.currentTarget && close());
  const properties = { id: "viewer", "aria-label": "Larger view", after, onclick, onclose: close };
  if (!id) return h("dialog", properties);

  const ids = view.images ?? [];
  const at = ids.indexOf(id);
  // An image may leave the view while it is open, as when it is unstarred. Its place then lies between two others.
  if (at >= 0) seat = { id, at };
  const place = at >= 0 ? at : seat?.id === id ? seat.at - 0.5 : Number.NaN;
  const neighbor = (/** @type {number} */ by) => ids[by > 0 ? Math.floor(place + 1) : Math.ceil(place - 1)];
  /** @param {number} by */
  const turn = (by) => neighbor(by) && amend({ open: neighbor(by) });
  /** @param {KeyboardEvent} event */
  const onkeydown = ({ key, target, altKey, metaKey }) => {
    if (!(target instanceof HTMLInputElement || altKey || metaKey) && ["ArrowLeft", "ArrowRight"].includes(key))
      turn(key === "ArrowLeft" ? -1 : 1);
  };
  const comparison = view.compare?.(id) ?? {};
  const { value: described, failure } = ask(`images/${encodeURIComponent(id)}`);
  const image = failure?.gone ? null : (described ?? comparison.image ?? record(id));
  const bar = h(
    "div",
    { class: "bar" },
    h("h2", {}, image && baseName(image)),
    at >= 0 && h("small", {}, `${(at + 1).toLocaleString()} of ${ids.length.toLocaleString()}`),
    iconButton("previous", "Previous", () => turn(-1), { "aria-disabled": !neighbor(-1) }),
    iconButton("next", "Next", () => turn(1), { "aria-disabled": !neighbor(1) }),
    iconButton("close", "Close", close, { autofocus: true }),
  );
  const missing = image === null && h("p", { class: "message" }, "This image is no longer in the catalog.");
  const body = image && [
    pictures(image, comparison),
    h("div", { class: "about" }, actions(image, comparison), described && fieldsOf(catalog, described)),
  ];
  return h("dialog", { ...properties, onkeydown }, h("div", { class: "inside" }, bar, missing, body), notice());
}

/** @param {Entry} image @param {Comparison} comparison */
function pictures(image, { other, shapes, caption, colors }) {
  return h(
    "div",
    { class: "pictures" },
    other && h("figure", { class: "other" }, figure(other.image, other.shapes), h("figcaption", {}, other.caption)),
    h("figure", { class: "own" }, figure(image, shapes), h("figcaption", {}, caption, colors && chips(colors))),
  );
}

/** @param {Entry} image @param {Comparison} comparison */
function actions(image, { colors, buttons }) {
  const { path } = image;
  const palette = colors?.slice(0, SEARCHED_COLORS).map(({ hex, share }) => `${hex}:${Math.ceil(100 * share)}`);
  return [
    h(
      "div",
      { class: "tools" },
      link(searchWith({ image: image.id }), { class: "button primary" }, "Search with it"),
      palette &&
        button("Its colours", () => go(searchWith({ colors: palette.join() })), { title: "Search by its colours" }),
      h("span", { class: "row" }, buttons, starButton(image, "viewed")),
    ),
    path &&
      h(
        "div",
        { class: "path" },
        h("code", {}, path),
        iconButton("copy", "Copy path", () => copy(path, "the path")),
      ),
    catalogLine(image),
  ];
}
