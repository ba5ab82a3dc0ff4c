// A hit at a larger size, beside the query.

import { baseName, chips } from "./cards.js";
import { $, element, iconButton } from "./dom.js";
import { queryPath } from "./query.js";
import { fresh, go } from "./state.js";

export function openViewer(hits, at) {
  const [dialog, hit] = [$("#viewer"), hits[at]];
  const step = (by) => openViewer(hits, (at + by + hits.length) % hits.length);
  const figure = (path, caption, colors) =>
    element("figure", {}, element("img", { src: `api/${path}/preview`, alt: "" }), chips(colors), element("figcaption", {}, caption));

  const path = element("input", { type: "text", readonly: "", value: hit.path, "aria-label": "Path" });
  const copy = async ({ target }) => {
    path.select();
    // Without HTTPS or localhost there is no clipboard API.
    const copied = await navigator.clipboard?.writeText(hit.path).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected: now copy it";
  };
  const searchColors = () => go(fresh({ colors: hit.colors.slice(0, 5).map(({ hex, share }) => `${hex}:${Math.ceil(100 * share)}`).join() }));

  dialog.replaceChildren(
    element(
      "div",
      { class: "title" },
      element("h2", {}, baseName(hit)),
      iconButton("previous", "Previous", () => step(-1)),
      iconButton("next", "Next", () => step(1)),
      iconButton("close", "Close", () => dialog.close(), { autofocus: "" }),
    ),
    element(
      "div",
      { class: "pair" },
      queryPath() && figure(queryPath(), "Query"),
      figure(`images/${hit.id}`, `Hit ${at + 1}, at distance ${hit.distance.toFixed(3)}`, hit.colors),
    ),
    element(
      "div",
      { class: "path" },
      path,
      element("button", { onclick: copy }, "Copy path"),
      hit.colors && element("button", { onclick: searchColors }, "Search its colours"),
      element("button", { class: "primary", onclick: () => go(fresh({ image: hit.id })) }, "Search with it"),
    ),
  );
  dialog.onkeydown = ({ key, target }) => {
    if (target !== path && (key === "ArrowLeft" || key === "ArrowRight")) step(key === "ArrowLeft" ? -1 : 1);
  };
  if (dialog.open) dialog.querySelector("[autofocus]").focus();
  else dialog.showModal();
}
