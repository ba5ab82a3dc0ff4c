// An image in a grid. Each control's id is its role and the image's id.

import { changed, go, link, step } from "../core/address.js";
import { h } from "../core/dom.js";
import { server } from "../core/server.js";
import { iconButton, place } from "./controls.js";
import { picture } from "./pictures.js";
import { searchWith } from "./question.js";
import { selectButton, selected, toggle } from "./selection.js";
import { isListed, starButton } from "./shortlists.js";
import { baseName, STANDINGS } from "./words.js";

/**
 * The thumbnail, which searches for its look-alikes. Once any image is selected, it selects instead.
 * @param {Entry | null | undefined} image @param {Child[]} over
 */
export function thumbnail(image, ...over) {
  if (!image) return h("span", { class: "picture" }, picture(image));
  const address = searchWith({ image: image.id });
  const properties = {
    class: "picture",
    id: `search-${image.id}`,
    title: image.name,
    "aria-label": `Search with ${image.name}`,
  };
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (selected.size || event.shiftKey) toggle(image.id, event);
    else go(address);
  };
  return [link(address, { ...properties, onclick }, picture(image), over), selectButton(image)];
}

/** @param {Entry} image */
export function enlargeButton({ id }) {
  const open = () => go(changed({ open: id }), { ...step(), isOverView: true });
  return iconButton("enlarge", "Larger view", open, { id: `enlarge-${id}` });
}

/** @param {Entry | null | undefined} image */
export const nameOf = (image) => h("span", { class: "name", title: image?.name }, image && baseName(image));

/** @param {Entry | null | undefined} image */
export const catalogLine = (image) =>
  server.catalog &&
  server.catalog.catalogs.length > 1 &&
  h("small", { class: "line holder" }, place(image?.catalog_name ?? "", image?.catalog));

/** @param {Standing} standing */
export const badge = (standing) =>
  h("span", { class: `badge ${standing}`, title: STANDINGS[standing].help }, STANDINGS[standing].name);

/**
 * It has its full height even before its image is known.
 * @param {Entry | null | undefined} image @param {Child[]} captions
 */
export const card = (image, ...captions) =>
  h(
    "div",
    { class: "card", key: image?.id, "data-id": image?.id },
    thumbnail(image),
    h(
      "div",
      { class: image && isListed(image.id) ? "row" : "row shy" },
      nameOf(image),
      image && [starButton(image), enlargeButton(image)],
    ),
    catalogLine(image),
    captions,
  );
