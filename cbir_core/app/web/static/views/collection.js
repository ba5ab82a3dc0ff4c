// Where the page opens: what was added last, and one image from each cluster.

import { link, picked } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { need } from "../core/server.js";
import { card, thumbnail } from "../parts/cards.js";
import { catalogChooser, chosenCatalog } from "../parts/chooser.js";
import { heading } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { clusterAddress } from "./clusters.js";

const LATEST = 12;

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function collection(catalog) {
  const scope = [...filters(), ...(chosenCatalog().length ? chosenCatalog() : [["catalog", catalog.catalogs[0].id]])];
  const groups = need("clusters", [...scope, ...picked(["scheme"])]).clusters.filter(({ images }) => images.length);
  const latest = need("listing", [...scope, ["order", "latest"], ["count", `${LATEST}`]]).ids;
  const images = groups.map(({ images: [image] }) => `${image.id}`);
  /** @param {Cluster} group */
  const representative = ({ id, size, images: [image] }) =>
    card(image, h("small", { class: "line" }, link(clusterAddress(id), {}, `Group of ${size.toLocaleString()}`)));
  const content = [
    heading(
      "Collection",
      "One image from each group of look-alikes. Click any to search with it.",
      catalogChooser(catalog),
    ),
    latest.length
      ? grid("groups", images, (at) => representative(groups[at]))
      : nothing("No images", "This catalog has none yet."),
    latest.length > 0 &&
      h(
        "section",
        { id: "latest" },
        h("h2", {}, "Added last"),
        h(
          "div",
          { class: "cards small" },
          latest.map((id) => h("div", { class: "card", key: id }, thumbnail(record(id)))),
        ),
      ),
  ];
  return { title: "Collection", content, images };
}
