import { thumbnailUrl } from "./api.js";
import { announce, element } from "./dom.js";
import { fresh, link } from "./state.js";

/** @param {Entry | Hit} image */
export const baseName = (image) => image.name.split("/").at(-1);

/**
 * A thumbnail that searches for its look-alikes, above any captions.
 * @param {Entry | Hit} image
 * @param {Child[]} captions
 */
export function card(image, ...captions) {
  const picture = element("img", { src: thumbnailUrl(image.id), alt: `Search with ${image.name}`, loading: "lazy" });
  return element("div", { class: "card", "data-id": image.id }, link(fresh({ image: image.id }), { title: image.name }, picture), ...captions);
}

/** @param {Entry | Hit} image */
export const nameLine = (image) => element("div", { class: "name", title: image.name }, baseName(image));

/** @param {Color[]} [colors] */
export function chips(colors) {
  /** @param {Color} color */
  const chip = ({ hex, share }) =>
    element("i", { title: `${hex}, ${Math.round(100 * share)}%`, style: { background: hex, "flex-grow": 100 * share } });
  return colors && element("div", { class: "chips" }, colors.map(chip));
}

/**
 * A grid that asks `more` for further items whenever its end scrolls near, until none come.
 * @param {string} className
 * @param {Node[]} first
 * @param {(shown: number) => Node[] | Promise<Node[]>} more
 */
export function growingGrid(className, first, more) {
  const grid = element("div", { class: className }, first);
  const end = element("div");
  const watcher = new IntersectionObserver(
    async (entries) => {
      if (!entries.at(-1)?.isIntersecting) return;
      watcher.unobserve(end);
      const items = await Promise.resolve(more(grid.children.length)).catch((error) => announce(error.message));
      if (!items?.length) return;
      grid.append(...items);
      watcher.observe(end);
    },
    { rootMargin: "500px" },
  );
  watcher.observe(end);
  return [grid, end];
}

/**
 * @template Item
 * @param {string} className
 * @param {Item[]} items
 * @param {(item: Item) => Node} make
 */
export function pagedGrid(className, items, make, pageSize = 60) {
  /** @param {number} start */
  const page = (start) => items.slice(start, start + pageSize).map(make);
  return growingGrid(className, page(0), page);
}
