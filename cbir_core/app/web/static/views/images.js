// All the images, or those that the box has found.

import { changed, link, picked, refine, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { ask, need } from "../core/server.js";
import { selectAllButton } from "../parts/bulk.js";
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
/** @typedef {{name: string, ids: string[]}} Stack */
/** @type {WeakMap<object, {ids: string[], stacks: Map<string, Stack>}>} */
const folded = new WeakMap();

/**
 * A listing's ids as text, made once: there may be 100,000.
 * @param {Answers["listing"]} listing
 */
export function idsOf(listing) {
  const ids = keys.get(listing) ?? listing.ids.map(String);
  keys.set(listing, ids);
  return ids;
}

/**
 * The listing's ids with each stack as its first image; and by that image, the stack's name and ids.
 * @param {Answers["listing"]} listing
 */
function stacked(listing) {
  const known = folded.get(listing);
  if (known) return known;
  const stacks = new Map(listing.stacks?.map(({ name, ids }) => [`${ids[0]}`, { name, ids: ids.map(String) }]));
  const hidden = new Set([...stacks.values()].flatMap(({ ids }) => ids.slice(1)));
  const made = { ids: idsOf(listing).filter((id) => !hidden.has(id)), stacks };
  folded.set(listing, made);
  return made;
}

/** @param {Stack} stack */
const stackLink = ({ name, ids }) =>
  link(
    changed({ where: [...state().getAll("where"), `stack= ${name}`.replace(/= (?![=<>])/, "=")] }),
    { class: "badge stack", title: `Open the stack ${name}` },
    `Stack of ${ids.length.toLocaleString()}`,
  );

/** @param {string[]} ids @param {Map<string, Stack>} [stacks] */
export const imageGrid = (ids, stacks) =>
  grid("images", ids, (at) => {
    const stack = stacks?.get(ids[at]);
    const own = card(record(ids[at]), stack && stackLink(stack));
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
  if (!takesWords(catalog)) return { section: !catalog.shared && h("p", { class: "note end" }, hint), ids: [] };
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
  const words = state().get("find");
  const isStacked =
    !words &&
    !state()
      .getAll("where")
      .some((each) => each.startsWith("stack"));
  const listing = need("listing", [
    ...filters(),
    ...picked(["find", "order"]),
    ...(isStacked ? [["stacks", "1"]] : []),
  ]);
  const { ids, stacks } = stacked(listing);
  const title = words ? `Found for “${words}”` : filters().length ? "Filtered images" : "All images";
  const cut =
    listing.total > listing.ids.length
      ? ` The first ${listing.ids.length.toLocaleString()} are shown: find or filter to see the others.`
      : "";
  const order = select(
    "Order",
    catalog.shared ? [["path", "Oldest first"], ORDERS[1]] : ORDERS,
    state().get("order") ?? "path",
    (order) => refine({ order }),
  );
  const alike = words ? lookAlikes(catalog, words, ids) : undefined;
  const none = "No name, folder or field has all of these words.";
  const goesOn = words && takesWords(catalog) && alike?.section;
  const content = [
    heading(
      title,
      !ids.length && goesOn ? none : `${counted(listing.total, "image")}.${cut}`,
      ids.length > 0 && selectAllButton({ title, content: [] }),
      order,
    ),
    ids.length ? imageGrid(ids, stacks) : !goesOn && nothing("Nothing found", none),
    alike?.section,
  ];
  return {
    title,
    content,
    images: alike ? [...ids, ...alike.ids] : ids,
    stacked: new Map([...stacks].map(([id, stack]) => [id, stack.ids])),
  };
}
