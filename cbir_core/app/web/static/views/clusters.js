// The cluster tree. The address holds a cluster and the branches taken in it, which still lead somewhere after a commit.

import { fresh, link, picked, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { need } from "../core/server.js";
import { card, thumbnail } from "../parts/cards.js";
import { catalogChooser, chosenCatalog } from "../parts/chooser.js";
import { heading } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { counted } from "../parts/words.js";

const IN_OVERVIEW = 4;
const IN_BRANCH = 24;
const SHOWN_LEVELS = 4;

/** @param {string | null} cluster */
export const clusterAddress = (cluster, branches = "") => fresh({ view: "clusters", cluster, branches });

/** @param {string} title @param {Cluster} cluster @param {string} address @param {Child} pictures */
function panel(title, { id, size }, address, pictures) {
  const open = size > 1 && link(address, { id: `open-${id}`, "aria-label": `Open ${title}` }, "Open");
  return h(
    "section",
    { class: "box", key: title },
    h("div", { class: "title" }, h("h2", {}, title), h("small", {}, counted(size, "image")), open),
    pictures,
  );
}

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function clusters(catalog) {
  const [mother, scope] = [state().get("cluster"), [...filters(), ...chosenCatalog(), ...picked(["scheme"])]];
  if (mother) return opened(mother, scope);
  const { clusters } = need("clusters", [...scope, ["images", `${IN_OVERVIEW}`]]);
  /** @param {Cluster} cluster */
  const overview = (cluster) => {
    const pictures = h(
      "div",
      { class: "four" },
      cluster.images.map((image) => h("div", { class: "card", key: image.id }, thumbnail(image))),
    );
    return panel(`Cluster ${cluster.id}`, cluster, clusterAddress(cluster.id), pictures);
  };
  const total = clusters.reduce((sum, { size }) => sum + size, 0);
  const content = [
    heading(
      "Clusters",
      `${counted(total, "image")} in ${counted(clusters.length, "group")}, largest first. Open one to see how it divides.`,
      catalogChooser(catalog),
    ),
    clusters.length
      ? grid(
          "clusters",
          clusters.map(({ id }) => id),
          (at) => overview(clusters[at]),
        )
      : nothing("No clusters", "They appear when cbir add has finished."),
  ];
  return { title: "Clusters", content };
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
  const names = [`Cluster ${mother}`, ...[...branches].map((letter) => `Branch ${letter}`)];
  const above = names
    .slice(0, -1)
    .map((name, depth) => [link(clusterAddress(mother, branches.slice(0, depth)), {}, name), " › "]);
  const trail = [
    link(clusterAddress(null), {}, "All clusters"),
    " › ",
    above.length > SHOWN_LEVELS ? [above[0], "… › ", above.slice(1 - SHOWN_LEVELS)] : above,
    names.at(-1),
  ];
  const shown = children.length ? children : cluster?.size ? [cluster] : [];
  /** @param {Cluster} branch @param {number} at */
  const described = (branch, at) =>
    panel(
      children.length ? `Branch ${"AB"[at]}` : "Its image",
      branch,
      clusterAddress(mother, branches + "AB"[at]),
      h(
        "div",
        { class: "cards" },
        branch.images.map((image) => card(image)),
      ),
    );
  const content = [
    heading(`Cluster ${mother}: ${counted(cluster?.size ?? 0, "image")}`, trail),
    shown.length
      ? h("div", { class: "branches" }, shown.map(described))
      : nothing("No images", "They have left this cluster."),
  ];
  return {
    title: `Cluster ${mother}`,
    content,
    images: shown.flatMap(({ images }) => images.map(({ id }) => `${id}`)),
  };
}
