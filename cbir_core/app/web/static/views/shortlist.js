// Reviewing a shortlist, and its sheet.

import { refine } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { ask, download, need } from "../core/server.js";
import { button, form, heading, message, select } from "../parts/controls.js";
import { clearButton, filters } from "../parts/filters.js";
import { complain } from "../parts/notices.js";
import { currentList, FIELD, hasLists, listedIds, onList } from "../parts/shortlists.js";
import { counted, labelOf } from "../parts/words.js";
import { idsOf, imageGrid } from "./images.js";

const MOST_ON_SHEET = 2000;
/** The fields that the sheet shows. It goes to a client, so at first there are none. */
const captions = new Set();
let isMakingSheet = false;

/** @param {string} name */
function use(name) {
  localStorage.setItem(FIELD, name);
  refine({ [FIELD]: name });
}

/** @returns {View} */
export function shortlist() {
  const [name, scope] = [currentList(), [...onList(), ...filters()]];
  const ids = hasLists() ? idsOf(need("listing", scope)) : [];
  const hidden = filters().length ? Math.max(0, listedIds().size - ids.length) : 0;
  const hiding = hidden > 0 && ` The filters hide ${hidden.toLocaleString()} more, here and on the sheet.`;
  const content = [
    heading(name, [`${counted(ids.length, "image")}.`, hiding], listChooser(name), newList()),
    ids.length > 0 && sheet(name, scope, ids.length),
    ids.length
      ? imageGrid(ids)
      : message("Nothing here yet", `The star under any image puts it on “${name}”.`, hidden > 0 && clearButton()),
  ];
  return { title: name, content, images: ids };
}

/** @param {string} current */
function listChooser(current) {
  const [field] = hasLists() ? need("fields", Object.entries({ name: FIELD, values: "1000" })).fields : [];
  const names = new Set([current, ...(field?.commonest ?? []).map(({ value }) => value)]);
  const choices = [...names].sort((one, other) => one.localeCompare(other)).map((name) => [name, name]);
  return choices.length > 1 && select("List", choices, current, use);
}

function newList() {
  /** @param {Record<string, string>} values @param {HTMLFormElement} element */
  const start = ({ name }, element) => {
    element.reset();
    use(name);
  };
  const pattern = "\\s*[^=<>;\\s][^;]*"; // what a filter can name, and a list of values can hold
  const words = { placeholder: "A client's name", "aria-label": "Name of a new list" };
  const box = h("input", { name: "name", type: "text", required: true, pattern, maxlength: 100, ...words });
  return form({ class: "inline" }, start, box, h("button", {}, "New list"));
}

/** @param {string} title @param {Pairs} scope @param {number} count */
function sheet(title, scope, count) {
  const offered = [
    "name",
    ...(ask("fields", scope).value?.fields ?? [])
      .map(({ name }) => name)
      .filter((name) => ![FIELD, "format"].includes(name)),
  ];
  /** @param {string} name */
  const tick = (name) => {
    const onchange = () => {
      if (!captions.delete(name)) captions.add(name);
      redraw();
    };
    return h(
      "label",
      { key: name },
      h("input", { type: "checkbox", checked: captions.has(name), onchange }),
      labelOf(name),
    );
  };
  const save = async () => {
    if (isMakingSheet) return;
    isMakingSheet = true;
    redraw();
    const shown = offered.filter((name) => captions.has(name)).map((name) => ["show", name]);
    await download("sheet", [...scope, ["title", title], ...shown], `${title}.html`).catch(complain);
    isMakingSheet = false;
    redraw();
  };
  const saving =
    count > MOST_ON_SHEET
      ? h("small", {}, `A sheet takes at most ${MOST_ON_SHEET.toLocaleString()} images.`)
      : button(isMakingSheet ? "Making the sheet…" : "Download the sheet", save, {
          class: "primary",
          "aria-disabled": isMakingSheet,
        });
  return h(
    "div",
    { class: "box sheet" },
    saving,
    h("small", {}, "Numbered pictures, captioned with"),
    offered.map(tick),
  );
}
