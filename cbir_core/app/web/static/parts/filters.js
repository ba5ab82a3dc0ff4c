// The filters that are in force, shown above every view.

import { FILTERS, picked, refine, state, without } from "../core/address.js";
import { h } from "../core/dom.js";
import { ask } from "../core/server.js";
import { button, icon, message } from "./controls.js";
import { isSearch, switches } from "./question.js";

export const filters = () => picked(FILTERS);

/** @param {string} condition */
export const addFilter = (condition) => refine({ where: [...without("where", condition).where, condition] });

export const clearButton = () =>
  filters().length > 0 && button("Clear the filters", () => refine({ folder: null, where: null }));

/** @param {string} title @param {Child} otherwise what to say if no filter is to blame */
export const nothing = (title, otherwise) =>
  message(title, filters().length ? "Nothing here passes the filters." : otherwise, clearButton());

/** @param {string} key @param {string} value @param {string} text */
function pill(key, value, text, kind = "") {
  const properties = { class: `pill ${kind}`, key: `${key} ${value}`, "aria-label": `Remove ${text}` };
  return button([h("span", {}, text), icon("close")], () => refine(without(key, value)), properties);
}

/** @param {Catalog} catalog */
export function activeFilters(catalog) {
  const [now, folders] = [state(), ask("folders").value?.folders];
  const pills = [
    now.getAll("folder").map((id) => pill("folder", id, `${folders?.find((each) => each.id === id)?.name ?? "…"}/`)),
    now.getAll("where").map((condition) => pill("where", condition, condition)),
    // On a phone the panel that has these is closed.
    (isSearch() ? switches(catalog) : [])
      .filter(({ name, applies }) => applies && now.has(name))
      .map(({ name, label, isOn }) => pill(name, now.get(name) ?? "", isOn ? label : `${label}: off`, "narrow")),
    picked(["strategy"]).map(([key, value]) => pill(key, value, `${key} ${value}`)),
    picked(["scheme", "mix", "region"]).map(([key, value]) =>
      pill(key, value, key === "region" ? "A part of the query" : `${key} ${value}`, "narrow"),
    ),
  ];
  const notes = now.has("where") ? ask("listing", [...filters(), ["count", "0"]]).value?.notes : [];
  return [
    h("div", { class: "filters", role: "group", "aria-label": "Filters in force" }, pills),
    notes?.map((text) => h("p", { class: "note doubt" }, text)),
  ];
}
