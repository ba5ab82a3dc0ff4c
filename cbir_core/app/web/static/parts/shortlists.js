// A shortlist is a value of the field `board`, so it stays with its images and the CLI sees it too.

import { state } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { ask, server } from "../core/server.js";
import { change, mayChange, report } from "./changes.js";
import { iconButton } from "./controls.js";
import { complain } from "./notices.js";
import { baseName } from "./words.js";

export const FIELD = "board";
export const FIRST_LIST = "Shortlist";
/** @type {Map<string, {isListed: boolean, savedAt?: string}>} Clicks that the server's list does not show yet. */
const unconfirmed = new Map();
/** @type {WeakMap<object, Set<string>>} */
const sets = new WeakMap();

// Each tab keeps its own list. A new tab starts with the one that was chosen last.
sessionStorage.setItem(FIELD, sessionStorage.getItem(FIELD) ?? localStorage.getItem(FIELD) ?? FIRST_LIST);

export const currentList = () => state().get(FIELD) ?? sessionStorage.getItem(FIELD) ?? FIRST_LIST;

/** @param {string} name */
export function rememberList(name) {
  for (const storage of [sessionStorage, localStorage]) storage.setItem(FIELD, name);
}

export const hasLists = () => Boolean(server.catalog?.fields.includes(FIELD));

/** @returns {Pairs} */
export const onList = () => [["where", `${FIELD}=${currentList()}`]];

/** The names of all the lists, with the current one even if it is empty. */
export function listNames() {
  const [field] = (hasLists() && ask("fields", Object.entries({ name: FIELD, values: "1000" })).value?.fields) || [];
  const names = new Set([currentList(), ...(field?.commonest ?? []).map(({ value }) => value)]);
  return [...names].sort((one, other) => one.localeCompare(other));
}

/**
 * A box for a list's name.
 * @param {string} label @param {string} value
 */
export function listBox(label, value = "") {
  const pattern = "\\s*[^=<>;\\s][^;]*"; // what a filter can name, and a list of values can hold
  const words = { placeholder: "A client's name", "aria-label": label };
  const id = label.replaceAll(" ", "-");
  return [
    h("input", { name: "name", type: "text", required: true, pattern, maxlength: 100, value, list: id, ...words }),
    h(
      "datalist",
      { id },
      listNames().map((value) => h("option", { value })),
    ),
  ];
}

export function listedIds() {
  const listing = hasLists() && ask("listing", onList()).value;
  if (listing && !sets.has(listing)) sets.set(listing, new Set(listing.ids.map(String)));
  return (listing && sets.get(listing)) || new Set();
}

/** @param {Id} id */
export function isListed(id) {
  const [key, saved] = [`${id} ${currentList()}`, listedIds().has(`${id}`)];
  const click = unconfirmed.get(key);
  if (click?.savedAt && (click.isListed === saved || click.savedAt !== server.catalog?.generation))
    unconfirmed.delete(key);
  return unconfirmed.get(key)?.isListed ?? saved;
}

/** @param {Entry} image @param {string} list @param {boolean} isListed */
async function put(image, list, isListed) {
  const [key, click] = [`${image.id} ${list}`, { isListed }];
  unconfirmed.set(key, click);
  redraw();
  try {
    const edited = await change("images", { ids: [image.id], [isListed ? "add" : "remove"]: { [FIELD]: list } });
    Object.assign(click, { savedAt: server.catalog?.generation });
    if (!isListed) report(edited, `Took ${baseName(image)} off “${list}”.`);
  } catch (failure) {
    unconfirmed.delete(key);
    complain(/** @type {Error} */ (failure));
  }
}

/** @param {Entry} image @param {string} prefix keeps ids apart where an image is shown twice */
export function starButton(image, prefix = "") {
  if (!mayChange()) return null;
  const [list, listed] = [currentList(), isListed(image.id)];
  const properties = {
    id: `${prefix}star-${image.id}`,
    "aria-pressed": listed,
    title: `${listed ? "Take off" : "Put on"} “${list}”`,
  };
  return iconButton("star", "On the shortlist", () => put(image, list, !listed), properties);
}
