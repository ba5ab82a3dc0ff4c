// All the images, or those that the box has found.

import { picked, refine, state } from "../core/address.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { need } from "../core/server.js";
import { card } from "../parts/cards.js";
import { heading, select } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { counted } from "../parts/words.js";

const BATCH = 80;
const ORDERS = [
  ["path", "By folder and name"],
  ["latest", "Latest first"],
];
/** @type {WeakMap<object, string[]>} */
const keys = new WeakMap();

/**
 * A listing's ids as text, made once: there may be 100,000.
 * @param {Answers["listing"]} listing
 */
export function idsOf(listing) {
  const ids = keys.get(listing) ?? listing.ids.map(String);
  keys.set(listing, ids);
  return ids;
}

/** @param {string[]} ids */
export const imageGrid = (ids) =>
  grid("images", ids, (at) => {
    const own = card(record(ids[at]));
    // Those nearby are fetched in batches, before they are scrolled to.
    if (at % BATCH === 0) ids.slice(Math.max(0, at - 1.5 * BATCH), at + 1.5 * BATCH).forEach(record);
    return own;
  });

/** @returns {View} */
export function images() {
  const listing = need("listing", [...filters(), ...picked(["find", "order"])]);
  const [ids, words] = [idsOf(listing), state().get("find")];
  const title = words ? `Found for “${words}”` : filters().length ? "Filtered images" : "All images";
  const cut =
    listing.total > ids.length
      ? ` The first ${ids.length.toLocaleString()} are shown: find or filter to see the others.`
      : "";
  const order = select("Order", ORDERS, state().get("order") ?? "path", (order) => refine({ order }));
  const content = [
    heading(title, `${counted(listing.total, "image")}.${cut}`, order),
    ids.length ? imageGrid(ids) : nothing("Nothing found", "No name, folder or field has all of these words."),
  ];
  return { title, content, images: ids };
}
