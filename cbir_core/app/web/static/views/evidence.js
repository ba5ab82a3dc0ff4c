// What a search saw in its query: the parts that it answers, and the found things straightened.

import { h } from "../core/dom.js";
import { corners, figure, picture } from "../parts/pictures.js";
import { queryRegion } from "../parts/question.js";
import { baseName, standingOf } from "../parts/words.js";

/**
 * The query's rectangle, and where these parts lie in it. If there are several, they are numbered.
 * @param {Omit<Part, "homography">[]} parts
 * @returns {Shape[]}
 */
export function shapesOn(parts) {
  const region = queryRegion();
  const outlines = parts.flatMap(({ corners, number, hits }) =>
    corners ? [{ kind: toneOf(hits[0]), points: corners, label: parts.length > 1 ? `${number}` : undefined }] : [],
  );
  return [...(region ? [{ kind: "region", points: corners(region) }] : []), ...outlines.toReversed()];
}

/**
 * The class that gives an outline, a number or a verdict the colour of this hit's standing.
 * @param {Hit | undefined} hit
 */
export function toneOf(hit) {
  if (hit?.match) return hit.match === "colorway" ? "colorway" : "found";
  return hit?.likely ? "likely" : "unknown";
}

/** @param {Pictured} query @param {Part[]} parts */
export const outlinedQuery = (query, parts) =>
  h("div", { class: "evidence", style: { "--aspect": query.width / query.height } }, figure(query, shapesOn(parts)));

/**
 * What a homography picks out of the query, head-on. If the hit was confirmed there, it has that picture's shape.
 * @param {Pictured} query @param {number[][]} homography @param {Hit} hit
 * @returns {Straightened}
 */
export const straightened = (query, homography, { match, width, height }) => ({
  source: query,
  homography,
  ...(match ? { width, height } : { width: 1, height: 1 }),
});

/** @param {Hit} hit */
export const agreementOf = ({ agreement }) =>
  agreement === undefined ? "" : `${Math.round(100 * agreement)}% of the detail agrees`;

/**
 * The straightened part beside the stored picture, if something was found there that is not the very same file.
 * @param {Pictured} query @param {Part} part
 */
export function pair(query, { homography, hits: [hit] }) {
  if (!homography || !standingOf(hit) || hit.match === "identical") return null;
  /** @param {Pictured | Straightened} image @param {string} caption */
  const half = (image, caption) =>
    h(
      "div",
      { class: "card whole" },
      h("span", { class: "picture" }, picture(image, "preview")),
      h("small", { class: "line" }, h("span", { class: "name", title: caption }, caption)),
    );
  return h(
    "div",
    { class: "beside" },
    half(straightened(query, homography, hit), "This part of the query"),
    half(hit, baseName(hit)),
  );
}
