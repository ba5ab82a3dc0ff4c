// Marking hits. A mark moves nothing until the results are updated, so several can be made in one look.

import { amend, refine, state, without } from "../core/address.js";
import { h } from "../core/dom.js";
import { button, iconButton } from "./controls.js";
import { currentMarks, rankedMarks } from "./question.js";
import { counted } from "./words.js";

/** @type {[Side, string][]} */
export const SIDES = [
  ["like", "More like this"],
  ["unlike", "Less like this"],
];

/** @param {Side} side @param {Id} id */
export const isMarked = (side, id) => state().getAll(side).includes(`${id}`);

/** @param {Side} side @param {Id} id */
function toggle(side, id) {
  const marks = { ...without("like", `${id}`), ...without("unlike", `${id}`) };
  if (!isMarked(side, id)) marks[side].push(`${id}`);
  amend(marks, { ranked: `${new URLSearchParams(rankedMarks())}` });
}

/** @param {Entry} image @param {string} prefix keeps ids apart where an image is shown twice */
export const markButtons = ({ id }, prefix = "") =>
  SIDES.map(([side, label]) =>
    iconButton(side, label, () => toggle(side, id), {
      id: `${prefix}${side}-${id}`,
      "aria-pressed": isMarked(side, id),
      disabled: state().get("image") === `${id}`,
    }),
  );

/** How many images are marked otherwise than when the hits were ranked. */
function changes() {
  const [now, then] = [currentMarks(), rankedMarks()].map((marks) => new Map(marks.map(([side, id]) => [id, side])));
  return [...new Set([...now.keys(), ...then.keys()])].filter((id) => now.get(id) !== then.get(id)).length;
}

export function updateResults() {
  if (changes()) refine({});
}

export function waitingMarks() {
  const update = button(["Update results", h("kbd", {}, "U")], updateResults, {
    class: "primary",
    id: "update",
    "aria-keyshortcuts": "U",
  });
  return changes() > 0 && h("div", { class: "toast waiting" }, `${counted(changes(), "mark")} changed`, update);
}
