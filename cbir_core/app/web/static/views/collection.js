// Where the page opens: the groups of look-alikes, which are the cluster tree, and what was added last.
// The address holds a cluster and the branches taken in it, which still lead somewhere after a commit.

import { fresh, link, picked, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { need } from "../core/server.js";
import { card, thumbnail } from "../parts/cards.js";
import { catalogChooser, chosenCatalog } from "../parts/chooser.js";
import { heading } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { counted } from "../parts/words.js";

const LATEST = 12;
const IN_OVERVIEW = 4;
const IN_BRANCH = 24;
const SHOWN_LEVELS = 4;

/** @param {string | null} cluster */
const clusterAddress = (cluster, branches = "") => fresh({ cluster, branches });

/** @param {string} title @param {Cluster} cluster @param {string} address @param {Child} pictures */
function panel(title, { id, size }, address, pictures) {
  const open = size > 1 && link(address, { id: `open-${id}`, "aria-label": `Open ${title}` }, "Open");
  return h(
    "section",
    { class: "box", key: id },
    h("div", { class: "title" }, h("h2", { title }, title), h("small", {}, counted(size, "image")), open),
    pictures,
  );
}

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function collection(catalog) {
  const [mother, scope] = [state().get("cluster"), [...filters(), ...chosenCatalog(), ...picked(["scheme"])]];
  if (mother) return opened(mother, scope);
  const { clusters } = need("clusters", [...scope, ["images", `${IN_OVERVIEW}`]]);
  const shown = ["catalog", state().get("catalog") ?? catalog.catalogs[0].id];
  const latest = need("listing", [...filters(), shown, ["order", "latest"], ["count", `${LATEST}`]]).ids;
  /** @param {Cluster} cluster */
  const overview = (cluster) => {
    const pictures = h(
      "div",
      { class: "four" },
      cluster.images.map((image) => h("div", { class: "card", key: image.id, "data-id": image.id }, thumbnail(image))),
    );
    return panel(cluster.name || `Group ${cluster.id}`, cluster, clusterAddress(cluster.id), pictures);
  };
  const total = clusters.reduce((sum, { size }) => sum + size, 0);
  const content = [
    heading(
      "Collection",
      `${counted(total, "image")} in ${counted(clusters.length, "group")} of look-alikes. Click a picture to search with it, or open a group.`,
      catalogChooser(catalog),
    ),
    clusters.length
      ? grid(
          "clusters",
          clusters.map(({ id }) => id),
          (at) => overview(clusters[at]),
        )
      : nothing("No groups", "They appear when the images have been added."),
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
  return { title: "Collection", content };
}

/**
 * @param {string} mother @param {Pairs} scope
 * @returns {View}
 */
function opened(mother, scope) {
  const {
    cluster,
    clusters: children,
    branches,
  } = need(`clusters/${encodeURIComponent(mother)}`, [...scope, ...picked(["branches"]), ["images", `${IN_BRANCH}`]]);
  const title = cluster?.name || `Group ${mother}`;
  const names = [`Group ${mother}`, ...[...branches].map((letter) => `Branch ${letter}`)];
  const above = names
    .slice(0, -1)
    .map((name, depth) => [link(clusterAddress(mother, branches.slice(0, depth)), {}, name), " › "]);
  const trail = [
    link(clusterAddress(null), {}, "Collection"),
    " › ",
    above.length > SHOWN_LEVELS ? [above[0], "… › ", above.slice(1 - SHOWN_LEVELS)] : above,
    names.at(-1),
  ];
  const shown = children.length ? children : cluster?.size ? [cluster] : [];
  /** @param {Cluster} branch @param {number} at */
  const described = (branch, at) =>
    panel(
      children.length ? [`Branch ${"AB"[at]}`, branch.name].filter(Boolean).join(": ") : "Its image",
      branch,
      clusterAddress(mother, branches + "AB"[at]),
      h(
        "div",
        { class: "cards" },
        branch.images.map((image) => card(image)),
      ),
    );
  const content = [
    heading(`${title}: ${counted(cluster?.size ?? 0, "image")}`, trail),
    shown.length
      ? h("div", { class: "branches" }, shown.map(described))
      : nothing("No images", "They have left this group."),
  ];
  return {
    title,
    content,
    images: shown.flatMap(({ images }) => images.map(({ id }) => `${id}`)),
  };
}
