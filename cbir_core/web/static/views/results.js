// The hits of the current search: what was confirmed, then the look-alikes.

import { refine, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { need } from "../core/server.js";
import { openPanel } from "../panel/drawer.js";
import { badge, catalogLine, enlargeButton, nameOf, thumbnail } from "../parts/cards.js";
import { button, heading } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { isMarked, markButtons } from "../parts/marks.js";
import { chips, corners, figure, picture } from "../parts/pictures.js";
import { hitsParameters, MOST_HITS, queryImage, queryRegion, switches } from "../parts/question.js";
import { starButton } from "../parts/shortlists.js";
import { baseName, counted, LEVELS } from "../parts/words.js";

/** @type {Record<string, string>} */
const RELATIONS = { identical: "is the very same file as", copy: "is a copy of", same: "shows" };

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function results(catalog) {
  const answer = need("search", hitsParameters(catalog));
  const [{ hits }, query] = [answer, queryImage()];
  const alike = hits.filter(({ match }) => !match);
  const [same, colorways] = [hits.filter(({ match }) => match && match !== "colorway"), hits.filter(({ match }) => match === "colorway")];
  const text = state().get("text");
  const title = text ? `“${text}”` : state().has("colors") ? "In these colours" : query && "name" in query ? `Like ${baseName(query)}` : "Look-alikes";
  const hasVerdict = state().has("upload");
  const small = query && button(picture(query), openPanel, { class: "narrow query", "aria-label": "The query" });
  /** @param {string} id @param {string} name @param {Hit[]} found */
  const section = (id, name, found) => found.length > 0 && h("section", { id }, h("h2", {}, name), h("div", { class: "cards hits" }, found.map(hitCard)));
  const content = [
    hasVerdict ? verdict(catalog, answer, query, same, colorways) : h("div", { class: "lead" }, small, heading(title, notes(answer))),
    h("div", { class: "confirmed" }, section("same", "The same thing", same), section("colorways", "In other colourways", colorways)),
    (hasVerdict || alike.length < hits.length) && alike.length > 0 && h("h2", {}, "Look-alikes"),
    hits.length ? grid("hits", alike.map(({ id }) => `${id}`), (at) => hitCard(alike[at])) : nothing("Nothing found", "This scheme covers no image here yet."),
    hits.length > 0 && h("p", { class: "note end" }, hits.length < MOST_HITS ? `That is all ${hits.length.toLocaleString()}.` : `These are the ${MOST_HITS.toLocaleString()} nearest.`),
  ];
  const ordered = [...same, ...colorways, ...alike];
  return { title, content, images: ordered.map(({ id }) => `${id}`), compare: (id) => compare(hits.find((hit) => `${hit.id}` === id), query) };
}

/** @param {Answers["search"]} answer */
function notes({ remembered, uncovered, notes }) {
  const lines = [remembered && `Shaped by ${counted(remembered, "remembered mark")}.`, uncovered && `This scheme does not cover ${counted(uncovered, "image")} yet.`, ...notes];
  return lines.filter(Boolean).join(" ") || (!state().has("upload") && "Nearest first.");
}

/**
 * The query's rectangle, and where these hits were found in it.
 * @param {Hit[]} hits
 * @returns {Shape[]}
 */
function shapesOn(hits) {
  const region = queryRegion();
  const outlines = hits.flatMap(({ outline, match }) => (outline ? [{ kind: match === "colorway" ? match : "found", points: outline }] : []));
  return [...(region ? [{ kind: "region", points: corners(region) }] : []), ...outlines.toReversed()];
}

/** @param {Catalog} catalog @param {Answers["search"]} answer @param {Pictured | undefined} query @param {Hit[]} same @param {Hit[]} colorways */
function verdict(catalog, answer, query, same, colorways) {
  const among = filters().length ? " among the images that pass the filters" : "";
  const others = colorways.length ? ` The design is also here in ${counted(colorways.length, "other colourway")}.` : "";
  /** @returns {string[]} */
  const words = () => {
    if (same[0]?.match) return ["found", "We have this", `It ${RELATIONS[same[0].match]} ${baseName(same[0])}.${others}`];
    if (colorways.length) return ["colorway", "We have this design in other colours", `These colours were not found${among}.`];
    if (answer.confirmed === null) return ["unknown", "Not checked", "This scheme has no keypoints, so it finds only look-alikes."];
    return ["unknown", "Not found", `Nothing was confirmed${among}. Plain, striped and woven cloths seldom can be, so check the look-alikes.`];
  };
  const [kind, title, text] = words();
  const shown = same.length ? same : colorways;
  const picture = h("div", { class: "evidence", style: { "--aspect": query ? query.width / query.height : 1 } }, query && figure(query, shapesOn(shown)));
  const untried = switches(catalog).filter(({ needs_picture, isOn }) => needs_picture && !isOn && !shown.length);
  const offers = untried.map(({ name, label, help }) => button(`Try “${label}”`, () => refine({ [name]: 1 }), { title: help }));
  const said = [h("h1", {}, title), h("p", {}, text), h("p", { class: "note" }, notes(answer)), offers.length > 0 && h("div", { class: "tools" }, offers)];
  return h("div", { id: "verdict", class: kind }, picture, h("div", {}, said));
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
    other: query && { image: query, shapes: shapesOn([hit]), caption: queryRegion() ? "The query, and the part searched with" : "The query" },
    shapes: hit.box && isPart ? [{ kind: "tile", points: corners(hit.box) }] : [],
    caption: hit.match ? [badge(hit.match), LEVELS[hit.match].help] : `At distance ${hit.distance.toFixed(3)}${isPart ? ", by the outlined part" : ""}`,
    colors: hit.colors,
    buttons: markButtons(hit, "viewed"),
  };
}
