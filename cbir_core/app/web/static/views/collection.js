// Where the page opens: the groups of look-alikes, which are the cluster tree, and what was added last.
// The address holds a cluster and the branches taken in it, which still lead somewhere after a commit.

import { fresh, link, picked, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { ask, need, PENDING } from "../core/server.js";
import { card, catalogLine, thumbnail } from "../parts/cards.js";
import { heading } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { counted } from "../parts/words.js";
import { images } from "./images.js";

const LATEST = 12;
const IN_OVERVIEW = 4;
const IN_BRANCH = 24;
const SHOWN_LEVELS = 4;

/** @param {string | null} cluster @param {Changes} catalog */
const clusterAddress = (cluster, branches = "", catalog = {}) => fresh({ cluster, branches, ...catalog });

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
  const [mother, scope] = [state().get("cluster"), [...filters(), ...picked(["scheme"])]];
  if (mother) return opened(mother, [...scope, ...picked(["catalog"])]);
  const { catalogs } = catalog;
  const answers = catalogs.map(({ id }) => ask("clusters", [...scope, ["catalog", id], ["images", `${IN_OVERVIEW}`]]));
  // A catalog that lacks the chosen scheme has no groups to show, but the others have.
  if (answers.some(({ value, failure }) => !value && !failure)) throw PENDING;
  if (answers.every(({ value }) => !value)) throw answers[0].failure;
  const groups = answers
    .flatMap(({ value }, at) => value?.clusters.map((cluster) => ({ ...cluster, holder: catalogs[at] })) ?? [])
    .sort((one, other) => other.size - one.size);
  const { ids: latest, total } = need("listing", [...filters(), ["order", "latest"], ["count", `${LATEST}`]]);
  // While the first images are being added, there are no groups yet.
  if (total && !groups.length) return images(catalog);
  /** @param {typeof groups[number]} cluster */
  const overview = ({ holder, ...cluster }) => {
    const pictures = h(
      "div",
      { class: "four" },
      cluster.images.map((image) => h("div", { class: "card", key: image.id, "data-id": image.id }, thumbnail(image))),
    );
    const address = clusterAddress(cluster.id, "", catalogs.length > 1 ? { catalog: holder.id } : {});
    return panel(cluster.name || `Group ${cluster.id}`, cluster, address, [pictures, catalogLine(cluster.images[0])]);
  };
  const grouped = groups.reduce((sum, { size }) => sum + size, 0);
  const content = [
    heading(
      "Collection",
      `${counted(grouped, "image")} in ${counted(groups.length, "group")} of look-alikes. Click a picture to search with it, or open a group.`,
    ),
    groups.length
      ? grid(
          "clusters",
          groups.map(({ id, holder }) => `${holder.id} ${id}`),
          (at) => overview(groups[at]),
        )
      : nothing("No images", "There are none yet."),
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
  return { title: "Collection", content, images: groups.flatMap(({ images }) => images.map(({ id }) => `${id}`)) };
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
  const ids = shown.flatMap(({ images }) => images.map(({ id }) => `${id}`));
  return { title, content, images: ids, all: ids };
}
