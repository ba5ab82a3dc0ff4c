// The views' tabs, and the box that finds by name or field.

import { fresh, go, link, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { mayChange, undoLatest } from "./changes.js";
import { form, iconButton } from "./controls.js";
import { currentDelivery } from "./delivery.js";
import { addFilter } from "./filters.js";
import { currentList, FIRST_LIST, hasLists, listedIds } from "./shortlists.js";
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

/** It always names the list that the stars go to. */
function listTab() {
  const [name, count] = [currentList(), listedIds().size];
  return [
    h(
      "span",
      { class: "name", title: `The stars go to “${name}”` },
      name === FIRST_LIST ? name : `${FIRST_LIST}: ${name}`,
    ),
    count > 0 && h("span", { class: "count" }, ` ${count.toLocaleString()}`),
  ];
}

/** @param {Catalog} catalog @param {string} view */
export function header(catalog, view) {
  const isOffered = {
    tags: mayChange(),
    duplicates: mayChange(),
    shortlist: mayChange() || hasLists(),
    delivery: Boolean(currentDelivery()),
  };
  const tabs = Object.entries(TABS)
    .filter(([name]) => Reflect.get(isOffered, name) ?? true)
    .map(([name, title]) =>
      link(
        fresh({ view: name !== "collection" && name }),
        { key: name, "aria-current": name === view ? "page" : undefined },
        name === "shortlist" ? listTab() : title,
      ),
    );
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
    mayChange() &&
      iconButton("undo", "Undo the latest change", undoLatest, {
        disabled: !catalog.can_undo,
        "aria-keyshortcuts": "Control+Z Meta+Z",
      }),
  );
}
