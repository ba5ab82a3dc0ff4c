// The hits of the current search: what was confirmed, then the look-alikes.

import { state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { need } from "../core/server.js";
import { openPanel } from "../panel/drawer.js";
import { badge, catalogLine, enlargeButton, nameOf, thumbnail } from "../parts/cards.js";
import { button, heading } from "../parts/controls.js";
import { nothing } from "../parts/filters.js";
import { isMarked, markButtons } from "../parts/marks.js";
import { chips, corners, picture } from "../parts/pictures.js";
import { hitsParameters, MOST_HITS, queryImage, queryRegion } from "../parts/question.js";
import { starButton } from "../parts/shortlists.js";
import { baseName, counted, LEVELS } from "../parts/words.js";
import { shapesOn, verdict } from "./verdict.js";

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function results(catalog) {
  const answer = need("search", hitsParameters(catalog));
  const [{ hits }, query] = [answer, queryImage()];
  const alike = hits.filter(({ match }) => !match);
  const [same, colorways] = [
    hits.filter(({ match }) => match && match !== "colorway"),
    hits.filter(({ match }) => match === "colorway"),
  ];
  const text = state().get("text");
  const title = text
    ? `“${text}”`
    : state().has("colors")
      ? "In these colours"
      : query && "name" in query
        ? `Like ${baseName(query)}`
        : "Look-alikes";
  const hasVerdict = state().has("upload");
  const small = query && button(picture(query), openPanel, { class: "narrow query", "aria-label": "The query" });
  /** @param {string} id @param {string} name @param {Hit[]} found */
  const section = (id, name, found) =>
    found.length > 0 && h("section", { id }, h("h2", {}, name), h("div", { class: "cards hits" }, found.map(hitCard)));
  const content = [
    hasVerdict
      ? verdict(catalog, answer, same, colorways, notes(answer))
      : h("div", { class: "lead" }, small, heading(title, notes(answer))),
    h(
      "div",
      { class: "confirmed" },
      section("same", "The same thing", same),
      section("colorways", "In other colourways", colorways),
    ),
    (hasVerdict || alike.length < hits.length) && alike.length > 0 && h("h2", {}, "Look-alikes"),
    hits.length
      ? grid(
          "hits",
          alike.map(({ id }) => `${id}`),
          (at) => hitCard(alike[at]),
        )
      : nothing("Nothing found", "This scheme covers no image here yet."),
    hits.length > 0 &&
      h(
        "p",
        { class: "note end" },
        hits.length < MOST_HITS
          ? `That is all ${hits.length.toLocaleString()}.`
          : `These are the ${MOST_HITS.toLocaleString()} nearest.`,
      ),
  ];
  const ordered = [...same, ...colorways, ...alike];
  return {
    title,
    content,
    images: ordered.map(({ id }) => `${id}`),
    compare: (id) =>
      compare(
        hits.find((hit) => `${hit.id}` === id),
        query,
      ),
  };
}

/** @param {Answers["search"]} answer */
function notes({ remembered, uncovered, notes }) {
  const lines = [
    remembered && `Shaped by ${counted(remembered, "remembered mark")}.`,
    uncovered && `This scheme does not cover ${counted(uncovered, "image")} yet.`,
    ...notes,
  ];
  return lines.filter(Boolean).join(" ") || (!state().has("upload") && "Nearest first.");
}

/** @param {Hit} hit */
function hitCard(hit) {
  const distance = h("small", { title: "Distance: 0 is identical, about 1 is unrelated" }, hit.distance.toFixed(2));
  return h(
    "div",
    { class: `card hit ${isMarked("unlike", hit.id) ? "unliked" : ""}`, key: hit.id, "data-id": hit.id },
    thumbnail(hit, hit.match && badge(hit.match)),
    chips(hit.colors),
    h("div", { class: "line" }, nameOf(hit), !hit.match && distance),
    catalogLine(hit),
    h("div", { class: "row actions" }, markButtons(hit), starButton(hit), enlargeButton(hit)),
  );
}

/**
 * @param {Hit | undefined} hit @param {Pictured | undefined} query
 * @returns {Comparison}
 */
function compare(hit, query) {
  if (!hit) return {};
  const isPart = hit.box && (hit.box[2] < hit.width || hit.box[3] < hit.height);
  return {
    image: hit,
    other: query && {
      image: query,
      shapes: shapesOn([hit]),
      caption: queryRegion() ? "The query, and the part searched with" : "The query",
    },
    shapes: hit.box && isPart ? [{ kind: "tile", points: corners(hit.box) }] : [],
    caption: hit.match
      ? [badge(hit.match), LEVELS[hit.match].help]
      : `At distance ${hit.distance.toFixed(3)}${isPart ? ", by the outlined part" : ""}`,
    colors: hit.colors,
    buttons: markButtons(hit, "viewed"),
  };
}
