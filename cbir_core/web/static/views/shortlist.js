// Reviewing a shortlist, and its sheet.

import { refine } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { apiUrl, ask, need } from "../core/server.js";
import { form, heading, message, select } from "../parts/controls.js";
import { clearButton, filters } from "../parts/filters.js";
import { currentList, FIELD, hasLists, listedIds, onList } from "../parts/shortlists.js";
import { counted, labelOf } from "../parts/words.js";
import { idsOf, imageGrid } from "./images.js";

const MOST_ON_SHEET = 2000;
/** The fields that the sheet shows. It goes to a client, so at first there are none. */
const captions = new Set();

/** @param {string} name */
function use(name) {
  localStorage.setItem(FIELD, name);
  refine({ [FIELD]: name });
}

/** @returns {View} */
export function shortlist() {
  const [name, scope] = [currentList(), [...onList(), ...filters()]];
  const ids = hasLists() ? idsOf(need("listing", scope)) : [];
  const saved = hasLists() ? (need("fields", [["name", FIELD], ["values", "1000"]]).fields[0]?.commonest ?? []) : [];
  const names = [...new Set([name, ...saved.map(({ value }) => value)])].sort((one, other) => one.localeCompare(other));
  const hidden = Math.max(0, listedIds().size - ids.length);
  const box = { name: "name", type: "text", required: true, pattern: "\\s*[^=<>;\\s][^;]*", maxlength: 100, placeholder: "A client's name", "aria-label": "Name of a new list" };
  const start = form({ class: "inline" }, ({ name }, element) => [element.reset(), use(name)], h("input", box), h("button", {}, "New list"));
  const note = `${counted(ids.length, "image")}.${filters().length && hidden ? ` The filters hide ${hidden.toLocaleString()} more, here and on the sheet.` : ""}`;
  const content = [
    heading(name, note, names.length > 1 && select("List", names.map((each) => [each, each]), name, use), start),
    ids.length > 0 && sheet(name, scope, ids.length),
    ids.length ? imageGrid(ids) : message("Nothing here yet", `The star under any image puts it on “${name}”.`, hidden > 0 && clearButton()),
  ];
  return { title: name, content, images: ids };
}

/** @param {string} title @param {Pairs} scope @param {number} count */
function sheet(title, scope, count) {
  const offered = ["name", ...(ask("fields", scope).value?.fields ?? []).map(({ name }) => name).filter((name) => ![FIELD, "format"].includes(name))];
  /** @param {string} name */
  const tick = (name) => {
    const onchange = () => {
      if (!captions.delete(name)) captions.add(name);
      redraw();
    };
    return h("label", { key: name }, h("input", { type: "checkbox", checked: captions.has(name), onchange }), labelOf(name));
  };
  const href = apiUrl("sheet", [...scope, ["title", title], ...offered.filter((name) => captions.has(name)).map((name) => ["show", name])]);
  const download = count > MOST_ON_SHEET ? h("small", {}, `A sheet takes at most ${MOST_ON_SHEET.toLocaleString()} images.`) : h("a", { class: "button primary", href, download: "" }, "Download the sheet");
  return h("div", { class: "box sheet" }, download, h("small", {}, "Numbered pictures, captioned with"), offered.map(tick));
}
