// A shortlist is a value of the field `board`, so it stays with its images and the CLI sees it too.

import { state } from "../core/address.js";
import { redraw } from "../core/redraw.js";
import { ask, server, write } from "../core/server.js";
import { iconButton } from "./controls.js";
import { announce, complain } from "./notices.js";
import { baseName } from "./words.js";

export const FIELD = "board";
/** @type {Map<string, {isListed: boolean, isSaved?: boolean}>} Clicks that the server's list does not show yet. */
const unconfirmed = new Map();
/** @type {WeakMap<object, Set<string>>} */
const sets = new WeakMap();

export const currentList = () => state().get(FIELD) ?? localStorage.getItem(FIELD) ?? "Shortlist";

export const hasLists = () => Boolean(server.catalog?.fields.includes(FIELD));

/** @returns {Pairs} */
export const onList = () => [["where", `${FIELD}=${currentList()}`]];

export function listedIds() {
  const listing = hasLists() && ask("listing", onList()).value;
  if (listing && !sets.has(listing)) sets.set(listing, new Set(listing.ids.map(String)));
  return (listing && sets.get(listing)) || new Set();
}

/** @param {Id} id */
export function isListed(id) {
  const [key, saved] = [`${id} ${currentList()}`, listedIds().has(`${id}`)];
  const click = unconfirmed.get(key);
  if (click?.isSaved && click.isListed === saved) unconfirmed.delete(key);
  return click?.isListed ?? saved;
}

/** @param {Entry} image @param {string} list @param {boolean} isListed */
async function put(image, list, isListed) {
  const [key, click] = [`${image.id} ${list}`, { isListed, isSaved: false }];
  unconfirmed.set(key, click);
  redraw();
  try {
    await write(`images/${image.id}`, [], {
      method: "PATCH",
      body: JSON.stringify({ [isListed ? "add" : "remove"]: { [FIELD]: list } }),
    });
    click.isSaved = true;
    if (!isListed) announce(`Took ${baseName(image)} off “${list}”.`, () => put(image, list, true));
  } catch (failure) {
    unconfirmed.delete(key);
    complain(/** @type {Error} */ (failure));
  }
}

/** @param {Entry} image @param {string} prefix keeps ids apart where an image is shown twice */
export function starButton(image, prefix = "") {
  const [list, listed] = [currentList(), isListed(image.id)];
  const properties = {
    id: `${prefix}star-${image.id}`,
    "aria-pressed": listed,
    title: `${listed ? "Take off" : "Put on"} “${list}”`,
  };
  return iconButton("star", "On the shortlist", () => put(image, list, !listed), properties);
}
