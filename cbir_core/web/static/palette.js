// The colour picker, with a share for each colour.

import { $, element, iconButton } from "./dom.js";
import { fresh, go, state } from "./state.js";

const MOST_COLORS = 8;
const rows = () => [...$("#swatches").children];

/** @param {string} hex @param {string | number} share */
function swatch(hex, share) {
  const row = element(
    "div",
    { class: "swatch" },
    element("input", { type: "color", value: hex, "aria-label": "Colour" }),
    element("input", { type: "number", min: 1, max: 100, value: share, "aria-label": "Share" }),
    "%",
    iconButton("close", "Remove this colour", () => show(rows().filter((other) => other !== row))),
  );
  return row;
}

/** @param {Element[]} swatches */
function show(swatches) {
  $("#swatches").replaceChildren(...swatches);
  $("#add-color").disabled = swatches.length >= MOST_COLORS;
  $("#find-colors").disabled = !swatches.length;
}

export function setUpPalette() {
  show([swatch("#1f2f56", 70), swatch("#c9a227", 30)]);
  $("#add-color").onclick = () => show([...rows(), swatch("#e9e2d0", 20)]);
  $("#find-colors").onclick = () => {
    const inputs = rows().map((row) => [...row.querySelectorAll("input")]);
    const colors = inputs.map(([color, share]) => `${color.value}:${Math.max(1, Number(share.value))}`);
    go(fresh({ colors: colors.join() }));
  };
}

export function showPalette() {
  const colors = state().get("colors");
  if (colors) show(colors.split(",").map((each) => each.split(":")).map(([hex, share]) => swatch(hex, share)));
}
