// Reviewing a shortlist, renaming or deleting it, and its sheet.

import { refine } from "../core/address.js";
import { h } from "../core/dom.js";
import { ask, need } from "../core/server.js";
import { change, mayChange, report } from "../parts/changes.js";
import { button, form, heading, message, select } from "../parts/controls.js";
import { clearButton, filters } from "../parts/filters.js";
import { announce, complain } from "../parts/notices.js";
import { captionFields, sheetControls } from "../parts/sheets.js";
import {
  currentList,
  FIELD,
  FIRST_LIST,
  hasLists,
  listBox,
  listedIds,
  listNames,
  onList,
  rememberList,
} from "../parts/shortlists.js";
import { counted } from "../parts/words.js";
import { idsOf, imageGrid } from "./images.js";

/** @param {string} name */
function use(name) {
  rememberList(name);
  refine({ [FIELD]: name });
}

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function shortlist(catalog) {
  const [name, scope] = [currentList(), [...onList(), ...filters()]];
  const ids = hasLists() ? idsOf(need("listing", scope)) : [];
  const hidden = filters().length ? Math.max(0, listedIds().size - ids.length) : 0;
  const hiding = hidden > 0 && ` The filters hide ${hidden.toLocaleString()} more, here and on the sheet.`;
  const chooser =
    listNames().length > 1 &&
    select(
      "List",
      listNames().map((each) => [each, each]),
      name,
      use,
    );
  const fields = ids.length ? (ask("fields", scope).value?.fields ?? []) : [];
  const content = [
    heading(name, [`${counted(ids.length, "image")}.`, hiding], chooser, mayChange() && [keeping(name), newList()]),
    ids.length > 0 &&
      h(
        "div",
        { class: "box sheet" },
        sheetControls(
          name,
          ids,
          captionFields(
            catalog,
            fields.map(({ name }) => name),
          ),
        ),
      ),
    ids.length
      ? imageGrid(ids)
      : message(
          "Nothing here yet",
          mayChange() && `The star under any image puts it on “${name}”.`,
          hidden > 0 && clearButton(),
        ),
  ];
  return { title: name, content, images: ids, all: ids };
}

function newList() {
  /** @param {Record<string, string>} values @param {HTMLFormElement} element */
  const start = ({ name }, element) => {
    element.reset();
    use(name);
  };
  return form({ class: "inline" }, start, listBox("Name of a new list"), h("button", {}, "New list"));
}

/** @param {string} name */
function keeping(name) {
  /** @param {string} to an empty name deletes the list */
  const rename = async (to) => {
    const next = to || (listNames().find((each) => each !== name) ?? FIRST_LIST);
    const edited = hasLists() ? await change("lists", { name, to }) : { changed: 0, changes: [] };
    use(next);
    report(
      edited,
      to ? `Renamed “${name}” to “${to}”.` : `Deleted the list “${name}”. Its images are still here.`,
      () => use(name),
    );
  };
  const askName = () => {
    const to = prompt("A new name for this list:", name)?.trim();
    if (to && /^[=<>]|;/.test(to)) announce("A list's name cannot hold a semicolon, or begin with =, < or >.");
    else if (to && to !== name) rename(to).catch(complain);
  };
  return [button("Rename", askName), button("Delete", () => rename("").catch(complain))];
}
