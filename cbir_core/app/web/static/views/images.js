// All the images, or those that the box has found.

import { link, picked, refine, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { ask, need } from "../core/server.js";
import { card } from "../parts/cards.js";
import { heading, select } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { searchWith, takesWords } from "../parts/question.js";
import { counted } from "../parts/words.js";

const BATCH = 80;
const BY_WORDS = 24;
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

/**
 * The images that look like the words. They follow later, since the first such search loads a model.
 * @param {Catalog} catalog @param {string} text @param {string[]} found the ids that are shown already
 */
function lookAlikes(catalog, text, found) {
  const hint = "To find images by what they show, run cbir scheme add best.";
  if (!takesWords(catalog)) return { section: h("p", { class: "note end" }, hint), ids: [] };
  const { value, failure } = ask("search", [
    ...filters(),
    ...Object.entries({ text, k: `${2 * BY_WORDS}`, brief: "1" }),
  ]);
  const hits = value?.hits.filter(({ id }) => !found.includes(`${id}`)).slice(0, BY_WORDS);
  const title = [h("h2", {}, `Looking like “${text}”`), link(searchWith({ text }), {}, "Show more")];
  const cards =
    hits &&
    h(
      "div",
      { class: "cards" },
      hits.map((hit) => card(hit)),
    );
  const section = h(
    "section",
    { id: "by-words" },
    h("div", { class: "title" }, title),
    cards ?? h("p", { class: "note" }, failure?.message ?? "Looking…"),
  );
  return { section: hits?.length !== 0 && section, ids: hits?.map(({ id }) => `${id}`) ?? [] };
}

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function images(catalog) {
  const listing = need("listing", [...filters(), ...picked(["find", "order"])]);
  const [ids, words] = [idsOf(listing), state().get("find")];
  const title = words ? `Found for “${words}”` : filters().length ? "Filtered images" : "All images";
  const cut =
    listing.total > ids.length
      ? ` The first ${ids.length.toLocaleString()} are shown: find or filter to see the others.`
      : "";
  const order = select("Order", ORDERS, state().get("order") ?? "path", (order) => refine({ order }));
  const alike = words ? lookAlikes(catalog, words, ids) : undefined;
  const none = "No name, folder or field has all of these words.";
  const goesOn = words && takesWords(catalog) && alike?.section;
  const content = [
    heading(title, !ids.length && goesOn ? none : `${counted(listing.total, "image")}.${cut}`, order),
    ids.length ? imageGrid(ids) : !goesOn && nothing("Nothing found", none),
    alike?.section,
  ];
  return { title, content, images: alike ? [...ids, ...alike.ids] : ids };
}
