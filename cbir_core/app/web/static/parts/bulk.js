// The bar that says how many images are selected, and what can be done with them all.

import { picked } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { ask, download, request } from "../core/server.js";
import { editImages, giving, mayChange } from "./changes.js";
import { button, fieldNames, form, iconButton } from "./controls.js";
import { filters } from "./filters.js";
import { announce, complain } from "./notices.js";
import { select, selected, selectNone } from "./selection.js";
import { captionFields, sheetControls } from "./sheets.js";
import { currentList, FIELD, listBox } from "./shortlists.js";
import { labelOf } from "./words.js";

/** @type {"field" | "list" | "sheet" | undefined} */
let opened;

/** @param {typeof opened} which */
function open(which) {
  opened = opened === which ? undefined : which;
  redraw();
  setTimeout(() => document.querySelector(".bulk .more")?.querySelector("input")?.focus());
}

/**
 * Select the whole of a view's grid, or where it shows only some, all the images that pass the filters.
 * @param {View} view
 */
export async function selectAll(view) {
  if (view.all) return select(view.all);
  const { ids, total } = await request("listing", [...filters(), ...picked(["find"])]);
  select(ids.map(String));
  if (total > ids.length)
    announce(`Only the first ${ids.length.toLocaleString()} are selected. Filter to reach the others.`);
}

/** @param {View} view */
export const selectAllButton = (view) => button("Select all", () => selectAll(view).catch(complain));

/** @param {Catalog} catalog @param {View} view */
export function bulkBar(catalog, view) {
  if (!selected.size) opened = undefined;
  if (!selected.size) return null;
  const ids = [...selected];
  /** @param {string} label @param {typeof opened} which */
  const opener = (label, which) => button(label, () => open(which), { "aria-expanded": opened === which });
  const table = () => download("table", [], "Selection.csv", { ids }).catch(complain);
  const more = {
    field: () => fieldForm(catalog, ids),
    list: () => listForm(ids),
    sheet: () =>
      sheetControls(
        "Selection",
        ids,
        captionFields(
          catalog,
          ask("fields").value?.fields.map(({ name }) => name),
        ),
      ),
  };
  return h(
    "section",
    { class: "bulk", "aria-label": "Selected images" },
    opened && h("div", { class: "more", key: opened }, more[opened]()),
    h(
      "div",
      { class: "tools" },
      h("strong", {}, `${ids.length.toLocaleString()} selected`),
      selectAllButton(view),
      mayChange() && [opener("Set a field", "field"), opener("Add to a list", "list"), button("CSV", table)],
      opener("Sheet", "sheet"),
      iconButton("close", "Select none", selectNone),
    ),
  );
}

/** @param {Catalog} catalog @param {string[]} ids */
function fieldForm(catalog, ids) {
  /** @param {Record<string, string>} values */
  const save = ({ field, text }) => {
    const edit = giving(catalog, field, text);
    editImages(ids, edit, `${edit.add ? "Added to" : text ? "Set" : "Took back"} the ${labelOf(field)} of`).then(
      () => open(undefined),
      complain,
    );
  };
  return form(
    { class: "inline" },
    save,
    h("input", {
      name: "field",
      type: "text",
      required: true,
      list: "bulk-fields",
      placeholder: "Field",
      "aria-label": "Field to set",
    }),
    h("input", { name: "text", type: "text", placeholder: "Value", "aria-label": "Value to set" }),
    fieldNames("bulk-fields", catalog),
    h("button", { class: "primary" }, "Set"),
  );
}

/** @param {string[]} ids */
function listForm(ids) {
  /** @param {Record<string, string>} values */
  const save = ({ name }) =>
    editImages(ids, { add: { [FIELD]: [name] } }, `Put on “${name}”:`).then(() => open(undefined), complain);
  return form(
    { class: "inline" },
    save,
    listBox("List to add to", currentList()),
    h("button", { class: "primary" }, "Add"),
  );
}
