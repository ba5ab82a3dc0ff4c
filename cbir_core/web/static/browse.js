// The views that need no question: the collection, the cluster tree and the duplicates.

import { api } from "./api.js";
import { card, nameLine, pagedGrid } from "./cards.js";
import { counted, element, heading, message } from "./dom.js";
import { currentScheme, fresh, link, state } from "./state.js";

/** @param {string | string[]} trail */
const clusterAddress = (trail) => fresh({ view: "clusters", cluster: trail });
/** @param {Entry[]} images */
const smallGrid = (images) => element("div", { class: "grid small" }, images.map((image) => card(image)));

/** @param {Catalog} catalog */
export async function collection(catalog) {
  const { clusters } = await api("clusters", { scheme: currentScheme(catalog).name });
  /** @param {Cluster} cluster */
  const representative = ({ id, size, images: [image] }) =>
    card(image, nameLine(image), element("div", { class: "row" }, link(clusterAddress(id), {}, `Group of ${size.toLocaleString()}`)));
  const latest = element("section", { id: "latest" }, element("h2", { class: "title" }, "Added last"), smallGrid(catalog.latest));
  return [
    ...heading("Collection", "One image from each group of look-alikes. Click any to search with it."),
    ...pagedGrid("grid", clusters.filter((cluster) => cluster.images.length), representative),
    latest,
  ];
}

/** @param {Catalog} catalog */
export async function clusters(catalog) {
  const [trail, scheme] = [state().getAll("cluster"), currentScheme(catalog).name];
  const below = trail.slice(-1).map((id) => `/${encodeURIComponent(id)}`);
  const { cluster, clusters: children } = await api(`clusters${below}`, { scheme, images: trail.length ? "40" : "4" });
  /** @param {string} title @param {Cluster} cluster */
  const panel = (title, { id, size, images }) => {
    const open = size > 1 && link(clusterAddress([...trail, id]), { "aria-label": `Open ${title}` }, "Open");
    const top = element("div", { class: "title" }, element("h2", {}, title), element("small", {}, counted(size, "image")), open);
    return element("section", {}, top, smallGrid(images));
  };
  if (!cluster) {
    if (!children.length) return [message("No clusters yet", "They appear when cbir add has finished.")];
    const intro = heading("Clusters", `${counted(children.length, "group")}, largest first. Open one to see how it divides.`);
    return [...intro, ...pagedGrid("columns", children, (child) => panel(`Cluster ${child.id}`, child), 24)];
  }
  const names = trail.map((id, depth) => (depth ? `Level ${depth}` : `Cluster ${id}`));
  const crumbs = ["All clusters", ...names.slice(0, -1)].flatMap((name, depth) => [link(clusterAddress(trail.slice(0, depth)), {}, name), " › "]);
  const branches = children.length ? children.map((child, at) => panel(`Branch ${"AB"[at]}`, child)) : [panel("Its image", cluster)];
  return [
    ...heading(`Cluster ${trail[0]}: ${counted(cluster.size, "image")}`, ...crumbs, names.at(-1)),
    element("div", { class: "columns two" }, branches),
  ];
}

export async function duplicates() {
  const { groups } = await api("duplicates");
  if (!groups.length) return [message("No duplicates", "No two images are copies of each other.")];
  /** @param {Entry} image */
  const copy = (image) =>
    card(image, element("div", { class: "name", title: image.path }, image.name), element("small", {}, `${image.width} × ${image.height}`));
  /** @param {Entry[]} group */
  const panel = (group) =>
    element("section", {}, element("h2", { class: "title" }, `${group.length} copies`), element("div", { class: "grid" }, group.map(copy)));
  const intro = heading("Duplicates", `${counted(groups.length, "group")}, each with its largest first. Nothing here deletes a file.`);
  return [...intro, ...pagedGrid("columns", groups, panel, 24)];
}
