// Changing fields, and taking changes back. Undo is the catalog's own, so it outlasts the page.

import { server, write } from "../core/server.js";
import { announce, complain } from "./notices.js";
import { counted } from "./words.js";

/** A shared link only reads. */
export const mayChange = () => !server.catalog?.shared;

/**
 * @param {"images" | "lists" | "suggestions"} path @param {object} body
 * @returns {Promise<Edited>}
 */
export const change = (path, body) =>
  /** @type {Promise<any>} */ (
    write(path, [], { method: path === "suggestions" ? "POST" : "PATCH", body: JSON.stringify(body) })
  );

/** @param {Edited} edited */
export async function takeBack({ changes }) {
  for (const { catalog, number } of changes)
    await write("undo", Object.entries({ catalog, change: `${number}` }), { method: "POST" });
}

/**
 * Say what was done, once it has been, and offer to undo it.
 * @param {Edited} edited @param {string} text @param {() => unknown} [afterUndo]
 */
export const report = (edited, text, afterUndo) =>
  announce(text, edited.changes.length ? () => takeBack(edited).then(afterUndo, complain) : undefined);

/**
 * Change some images, and say so.
 * @param {Id[]} ids @param {Edit} edit @param {string} what such as "Set the price of"
 */
export async function editImages(ids, edit, what) {
  const edited = await change("images", { ids, ...edit });
  report(edited, edited.changed ? `${what} ${counted(edited.changed, "image")}.` : "They were like that already.");
}

/**
 * The edit that gives a field this text. A list gains the text's values, which are parted by semicolons.
 * @param {Catalog} catalog @param {string} field @param {string} text
 * @returns {Edit}
 */
export function giving({ lists }, field, text) {
  const isList = [...lists, "board"].includes(field.toLowerCase().replaceAll(" ", "_"));
  return isList && text ? { add: { [field]: valuesOf(text) } } : { set: { [field]: text || null } };
}

/** @param {string} text */
export const valuesOf = (text) =>
  text
    .split(";")
    .map((each) => each.trim())
    .filter(Boolean);

export const undoLatest = () =>
  write("undo", [], { method: "POST" }).then(({ words }) => announce(`Undone: ${words}.`, redo, "Redo"), complain);

/** @returns {Promise<void>} */
export const redo = () =>
  write("redo", [], { method: "POST" }).then(({ words }) => announce(`Done again: ${words}.`, undoLatest), complain);
