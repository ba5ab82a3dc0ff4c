// Files that are chosen, dropped or pasted. One is searched for, and several are checked as a delivery.

import { fresh, go, state } from "../core/address.js";
import { redraw } from "../core/redraw.js";
import { request, retry } from "../core/server.js";
import { closePanel } from "../panel/drawer.js";
import { startDelivery } from "./delivery.js";
import { announce } from "./notices.js";
import { searchWith } from "./question.js";
import { send } from "./uploads.js";

export const receiving = { count: 0 };

/** @param {"file" | "folder" | "mood"} kind */
export const choose = (kind) => () => document.getElementById(kind)?.click();

/** @param {Named[]} files @param {boolean} areMany even if a folder holds only one */
async function take(files, areMany) {
  if (!files.length && !areMany) return;
  closePanel();
  if (areMany || files.length > 1) return startDelivery(files) && go(fresh({ view: "delivery" }));
  const { upload } = await send(files[0].file);
  // The same file again, as after a restart, keeps its marks and its region.
  if (upload === state().get("upload")) retry();
  else go(searchWith({ upload }));
}

/** @param {Named[]} files */
async function takeColors([chosen]) {
  if (!chosen) return;
  closePanel();
  const { upload } = await send(chosen.file);
  go(searchWith({ colors: (await request(`uploads/${upload}/colors`)).colors }));
}

/** @param {Named[] | Promise<Named[]>} files @param {typeof take} use */
async function receive(files, areMany = false, use = take) {
  receiving.count++;
  redraw();
  await Promise.resolve(files)
    .then((all) => use(all, areMany))
    .catch((failure) => announce(failure.message));
  receiving.count--;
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
      true,
    );
  else receive(named(dropped.files));
}

export function listenForFiles() {
  for (const input of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("input[type=file]"))) {
    input.onchange = () => {
      receive(named(input.files ?? []), input.webkitdirectory, input.id === "mood" ? takeColors : take);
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
