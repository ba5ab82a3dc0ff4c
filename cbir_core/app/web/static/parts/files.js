// Files that are chosen, dropped or pasted. One is searched for, and several are checked as a delivery.

import { changed, fresh, go, newStep, state } from "../core/address.js";
import { redraw } from "../core/redraw.js";
import { request, retry } from "../core/server.js";
import { mayChange } from "./changes.js";
import { startDelivery } from "./delivery.js";
import { announce } from "./notices.js";
import { searchWith } from "./question.js";
import { send } from "./uploads.js";

export const receiving = { isBusy: false };

/** @param {"file" | "folder" | "mood"} kind */
export const choose = (kind) => () => document.getElementById(kind)?.click();

/**
 * Each way of using files gives the address to go to, if there is one.
 * @typedef {(files: Named[]) => Promise<string | undefined>} Use
 */

/** @type {Use} */
async function asDelivery(files) {
  if (!mayChange()) announce("Choose one image at a time.");
  else if (startDelivery(files)) return fresh({ view: "delivery" });
}

/** @type {Use} */
async function asQuery(files) {
  if (files.length > 1) return asDelivery(files);
  const { upload } = await send(files[0].file);
  // The same file again, as after a restart, keeps its marks and its region.
  if (upload !== state().get("upload")) return searchWith({ upload });
  retry();
  return changed({});
}

/** @type {Use} */
async function asColors([{ file }]) {
  const { upload } = await send(file);
  return searchWith({ colors: (await request(`uploads/${upload}/colors`)).colors });
}

/** @type {Record<string, Use>} By the id of a file input. */
const USES = { file: asQuery, folder: asDelivery, mood: asColors };
let latest = 0;

/**
 * Only the latest choice counts, however slow an earlier one is.
 * @param {Named[] | Promise<Named[]>} chosen @param {Use} use
 */
async function receive(chosen, use = asQuery) {
  if (Array.isArray(chosen) && !chosen.length && use !== asDelivery) return;
  const turn = ++latest;
  receiving.isBusy = true;
  redraw();
  try {
    const address = await use(await chosen);
    if (address && turn === latest) go(address);
  } catch (failure) {
    // The last verdict must not pass for this file's.
    if (turn === latest)
      go(fresh({ view: "unread" }), { ...newStep(), problem: /** @type {Error} */ (failure).message });
  }
  receiving.isBusy &&= turn !== latest;
  redraw();
}

/** @param {Iterable<File>} files */
const named = (files) => [...files].map((file) => ({ name: file.webkitRelativePath || file.name, file }));

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Named[]>}
 */
async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [{ name: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return found.flat();
    for (const each of some) found.push(await filesIn(each));
  }
}

/** @param {DataTransfer} dropped */
function receiveDrop(dropped) {
  const entries = [...dropped.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (entries.some((entry) => entry.isDirectory))
    receive(
      Promise.all(entries.map(filesIn)).then((lists) => lists.flat()),
      asDelivery,
    );
  else receive(named(dropped.files));
}

export function listenForFiles() {
  for (const input of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("input[type=file]"))) {
    input.onchange = () => {
      receive(named(input.files ?? []), USES[input.id]);
      input.value = "";
    };
  }
  document.onpaste = (event) => receive(named(event.clipboardData?.files ?? []));
  document.ondragover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    receiveDrop(event.dataTransfer);
  };
}
