// The colour picker. Its shares always make 100%. While its search is showing, every change applies at once.

import { go, refine, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { button, iconButton } from "../parts/controls.js";
import { choose } from "../parts/files.js";
import { searchWith } from "../parts/question.js";
import { closePanel } from "./drawer.js";

const MOST_COLORS = 8;
/** @type {Color[]} With shares in percent. */
let draft = [
  { hex: "#1f2f56", share: 70 },
  { hex: "#c9a227", share: 30 },
];
/** @type {string | null} The address's colours when they were last looked at. Only new ones replace the draft. */
let seen = null;

const spelt = () => draft.map(({ hex, share }) => `${hex}:${share}`).join();

/**
 * The colours in their proportions, with whole shares of at least 1 that make this total.
 * @param {Color[]} colors @param {number} total
 */
function scaled(colors, total) {
  let [left, weight] = [total, colors.reduce((sum, { share }) => sum + share, 0)];
  return colors.map(({ hex, share }, at) => {
    const own = Math.min(Math.max(1, Math.round((left * share) / weight)), left - (colors.length - 1 - at));
    [left, weight] = [left - own, weight - share];
    return { hex, share: own };
  });
}

/** @param {Color[]} colors */
function edit(colors) {
  draft = colors;
  redraw();
}

function apply() {
  if (state().has("colors")) refine({ colors: spelt() });
}

/** @param {Color[]} colors */
function change(colors) {
  edit(scaled(colors, 100));
  apply();
}

function followAddress() {
  const colors = state().get("colors");
  if (colors && colors !== seen) {
    const given = colors
      .split(",")
      .map((each) => each.split(":"))
      .map(([hex, share]) => ({ hex, share: Number(share) > 0 ? Number(share) : 1 }));
    draft = scaled(given.slice(0, MOST_COLORS), 100);
  }
  seen = colors;
}

/** @param {Color} color @param {number} at */
function swatch({ hex, share }, at) {
  const others = draft.toSpliced(at, 1);
  /** @param {number} share */
  const reshare = (share) => edit(scaled(others, 100 - share).toSpliced(at, 0, { hex, share }));
  const range = {
    type: "range",
    min: 1,
    max: 100 - others.length,
    value: `${share}`,
    disabled: !others.length,
    "aria-label": "Share",
  };
  return h(
    "div",
    { class: "swatch" },
    h("input", {
      type: "color",
      value: hex,
      "aria-label": "Colour",
      oninput: (event) => edit(draft.with(at, { hex: event.target.value, share })),
      onchange: apply,
    }),
    h("input", { ...range, oninput: (event) => reshare(Number(event.target.value)), onchange: apply }),
    h("output", {}, `${share}%`),
    iconButton("close", "Remove this colour", () => change(others), { disabled: !others.length }),
  );
}

export function palette() {
  followAddress();
  const add = () => change([...draft, { hex: "#e9e2d0", share: 25 }]);
  const find = () => {
    if (state().has("colors")) closePanel();
    else go(searchWith({ colors: spelt() }));
  };
  const buttons = [
    button("Add a colour", add, { disabled: draft.length >= MOST_COLORS }),
    button("Find these", find, { class: "primary" }),
  ];
  const mood = button("Take them from a photo", choose("mood"), { class: "plain" });
  return [h("div", {}, draft.map(swatch)), h("div", { class: "inline even" }, buttons), mood];
}
