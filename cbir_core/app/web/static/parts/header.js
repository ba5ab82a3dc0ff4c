// The views' tabs, and the box that finds by name or field.

import { fresh, go, link, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { form } from "./controls.js";
import { currentDelivery } from "./delivery.js";
import { addFilter } from "./filters.js";
import { listedIds } from "./shortlists.js";
import { counted } from "./words.js";

const TABS = {
  collection: "Collection",
  images: "Images",
  tags: "Tags",
  duplicates: "Duplicates",
  shortlist: "Shortlist",
  delivery: "Delivery",
};

/** @param {Catalog} catalog */
function finder(catalog) {
  /** @param {Record<string, string>} values @param {HTMLFormElement} element */
  const find = ({ find }, element) => {
    const field = find
      .match(/^([^=<>~!]+)(?:!?[=~]|[<>])/)?.[1]
      .trim()
      .toLowerCase()
      .replaceAll(" ", "_");
    if (!field || !catalog.fields.includes(field)) return go(fresh({ view: "images", find }));
    element.find.value = state().get("find") ?? "";
    addFilter(find);
  };
  const hint = {
    placeholder: "Find by name or field",
    title: "Words from a name, a folder or any field; or a filter, such as price<40",
  };
  const box = h("input", {
    id: "find",
    name: "find",
    type: "search",
    value: state().get("find") ?? "",
    "aria-label": hint.placeholder,
    ...hint,
  });
  return form({ role: "search" }, find, box);
}

/** @param {Catalog} catalog @param {string} view */
export function header(catalog, view) {
  const counts = /** @type {Record<string, number>} */ ({ shortlist: listedIds().size });
  const tabs = Object.entries(TABS)
    .filter(([name]) => name !== "delivery" || currentDelivery())
    .map(([name, title]) => {
      const count = counts[name] > 0 && h("span", { class: "count" }, ` ${counts[name].toLocaleString()}`);
      return link(
        fresh({ view: name !== "collection" && name }),
        { key: name, "aria-current": name === view ? "page" : undefined },
        title,
        count,
      );
    });
  const holdings = h(
    "small",
    { id: "count", title: catalog.name },
    `${catalog.catalogs.length > 1 ? counted(catalog.catalogs.length, "catalog") : catalog.name} · ${counted(catalog.images, "image")}`,
  );
  return h(
    "header",
    {},
    h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "cbir", holdings),
    h("nav", { "aria-label": "Views" }, tabs),
    finder(catalog),
  );
}
