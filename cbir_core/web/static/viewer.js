// A hit at a larger size, beside the query.

import { baseName, chips } from "./cards.js";
import { $, element, iconButton } from "./dom.js";
import { queryPath } from "./query.js";
import { fresh, go } from "./state.js";

/** @param {Hit[]} hits @param {number} at */
export function openViewer(hits, at) {
  const [dialog, hit, query] = [$("#viewer"), hits[at], queryPath()];
  /** @param {number} by */
  const step = (by) => openViewer(hits, (at + by + hits.length) % hits.length);
  /** @param {string} path @param {string} caption @param {Color[]} [colors] */
  const figure = (path, caption, colors) =>
    element("figure", {}, element("img", { src: `api/${path}/preview`, alt: "" }), chips(colors), element("figcaption", {}, caption));

  const path = element("input", { type: "text", readonly: "", value: hit.path, "aria-label": "Path" });
  const copy = element("button", {}, "Copy path");
  copy.onclick = async () => {
    path.select();
    // Without HTTPS or localhost there is no clipboard API.
    const copied = await navigator.clipboard?.writeText(hit.path).then(() => true, () => false);
    copy.textContent = copied ? "Copied" : "Selected: now copy it";
  };
  /** @param {Color[]} colors */
  const searchColors = (colors = []) => go(fresh({ colors: colors.slice(0, 5).map(({ hex, share }) => `${hex}:${Math.ceil(100 * share)}`).join() }));
  const close = iconButton("close", "Close", () => dialog.close(), { autofocus: "" });

  dialog.replaceChildren(
    element(
      "div",
      { class: "title" },
      element("h2", {}, baseName(hit)),
      iconButton("previous", "Previous", () => step(-1)),
      iconButton("next", "Next", () => step(1)),
      close,
    ),
    element(
      "div",
      { class: "pair" },
      query && figure(query, "Query"),
      figure(`images/${hit.id}`, `Hit ${at + 1}, at distance ${hit.distance.toFixed(3)}`, hit.colors),
    ),
    element(
      "div",
      { class: "path" },
      path,
      copy,
      hit.colors && element("button", { onclick: () => searchColors(hit.colors) }, "Search its colours"),
      element("button", { class: "primary", onclick: () => go(fresh({ image: hit.id })) }, "Search with it"),
    ),
  );
  dialog.onkeydown = ({ key, target }) => {
    if (target !== path && (key === "ArrowLeft" || key === "ArrowRight")) step(key === "ArrowLeft" ? -1 : 1);
  };
  if (dialog.open) close.focus();
  else dialog.showModal();
}
