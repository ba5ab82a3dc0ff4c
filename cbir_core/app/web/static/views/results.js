// The hits of the current search: what was found, part by part if the query has several, then the look-alikes.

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
import { baseName, counted, STANDINGS, standingOf } from "../parts/words.js";
import { agreementOf, outlinedQuery, shapesOn, straightened, toneOf } from "./evidence.js";
import { verdict } from "./verdict.js";

/** @type {[id: string, title: string, standings: (Standing | null)[]][]} */
const SECTIONS = [
  ["same", "The same thing", ["identical", "copy", "same"]],
  ["designs", "The same design", ["design"]],
  ["colorways", "In other colourways", ["colorway"]],
  ["likely", "Probably this one", ["likely"]],
];
/** A part shows all that was found in it, and look-alikes up to so many hits. */
const HITS_OF_A_PART = 5;
/** Far down the list, every corner of a room has a hit. A part is shown only if it has one of these. */
const LEADING_HITS = 10;

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function results(catalog) {
  const answer = need("search", hitsParameters(catalog));
  const [{ hits }, query] = [answer, queryImage()];
  const byId = new Map(hits.map((hit) => [hit.id, hit]));
  const parts = answer.parts
    .map((part) => ({ ...part, hits: part.hits.flatMap((id) => byId.get(id) ?? []) }))
    .filter(({ hits: [best] }) => best?.match || hits.slice(0, LEADING_HITS).includes(best));
  const hasParts = parts.length > 1;
  const groups = hasParts
    ? parts.map(({ hits }) => hits.filter((hit, at) => at < HITS_OF_A_PART || hit.match))
    : SECTIONS.map(([, , standings]) => hits.filter((hit) => standings.includes(standingOf(hit))));
  const apart = new Set(groups.flat());
  const alike = hits.filter((hit) => !apart.has(hit));
  const title = titleOf(query);
  const hasVerdict = state().has("upload") && !state().has("text");
  const small = query && button(picture(query), openPanel, { class: "narrow query", "aria-label": "The query" });
  const content = [
    hasVerdict
      ? verdict(catalog, answer, parts, notes(answer))
      : [
          h("div", { class: "lead" }, small, heading(title, notes(answer) || "Nearest first.")),
          query && hits.some(({ part }) => part) && h("div", { class: "several" }, outlinedQuery(query, parts)),
        ],
    h(
      "div",
      { class: "confirmed" },
      groups.map((group, at) => (hasParts ? partSection(query, parts[at], group) : section(SECTIONS[at], group))),
    ),
    (hasVerdict || apart.size > 0) && alike.length > 0 && h("h2", {}, hasParts ? "More look-alikes" : "Look-alikes"),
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
  const ids = [...apart, ...alike].map(({ id }) => `${id}`);
  return {
    title,
    content,
    images: ids,
    all: ids,
    compare: (id) =>
      compare(
        hits.find((hit) => `${hit.id}` === id),
        query,
      ),
  };
}

/** @param {Pictured | undefined} query */
function titleOf(query) {
  const [text, like] = [state().get("text"), query && `Like ${"name" in query ? baseName(query) : "this"}`];
  if (text) return like ? `${like}, but “${text}”` : `“${text}”`;
  if (state().has("colors")) return "In these colours";
  return (query && "name" in query && like) || "Look-alikes";
}

/** @param {Answers["search"]} answer */
function notes({ remembered, uncovered, notes }) {
  const lines = [
    remembered && `Shaped by ${counted(remembered, "remembered mark")}.`,
    uncovered && `This scheme does not cover ${counted(uncovered, "image")} yet.`,
    ...notes,
  ];
  return lines.filter(Boolean).join(" ");
}

/** @param {typeof SECTIONS[number]} kind @param {Hit[]} hits */
const section = ([id, title], hits) =>
  hits.length > 0 && h("section", { id }, h("h2", {}, title), h("div", { class: "cards hits" }, hits.map(hitCard)));

/**
 * One part of the query, straightened, and beside it the hits that answer it.
 * @param {Pictured | undefined} query @param {Part} part @param {Hit[]} hits
 */
function partSection(query, { number, homography }, hits) {
  const [first] = hits;
  const title =
    SECTIONS.find(([, , standings]) => standings.includes(standingOf(first)))?.[1] ??
    (number ? "Look-alikes" : "Look-alikes of the whole picture");
  const seen = query && homography ? straightened(query, homography, first) : query;
  const closeUp = h(
    "div",
    { class: "card whole seen" },
    h("span", { class: "picture" }, picture(seen)),
    h("small", {}, homography ? "This part of the query" : "The whole query", h("br"), agreementOf(first)),
  );
  return h(
    "section",
    { class: "part", id: `part-${number ?? "whole"}` },
    h(
      "h2",
      {},
      number && h("b", { class: `number ${toneOf(first)}` }, `${number}`),
      title,
      standingOf(first) && !hits.every(standingOf) && h("small", {}, "then look-alikes"),
    ),
    h("div", { class: "cards hits" }, closeUp, hits.map(hitCard)),
  );
}

/** @param {Hit} hit */
function hitCard(hit) {
  const standing = standingOf(hit);
  const distance = h("small", { title: "Distance: 0 is identical, about 1 is unrelated" }, hit.distance.toFixed(2));
  return h(
    "div",
    { class: `card hit ${isMarked("unlike", hit.id) ? "unliked" : ""}`, key: hit.id, "data-id": hit.id },
    thumbnail(hit, standing && badge(standing)),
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
  const standing = standingOf(hit);
  return {
    image: hit,
    other: query && besideHit(query, hit),
    shapes: hit.box && isPart ? [{ kind: "tile", points: corners(hit.box) }] : [],
    caption: standing
      ? [badge(standing), STANDINGS[standing].help]
      : `At distance ${hit.distance.toFixed(3)}${isPart ? ", by the outlined part" : ""}`,
    colors: hit.colors,
    buttons: markButtons(hit, "viewed"),
  };
}

/**
 * What the larger view shows of the query: the thing that was found, or else the whole with the hit's part outlined.
 * @param {Pictured} query @param {Hit} hit
 * @returns {Comparison["other"]}
 */
function besideHit(query, hit) {
  if (hit.homography && hit.match !== "identical") {
    const caption = ["The query, straightened", agreementOf(hit)].filter(Boolean).join(": ");
    return { image: straightened(query, hit.homography, hit), caption };
  }
  return {
    image: query,
    shapes: shapesOn([{ corners: hit.outline ?? hit.part, number: null, hits: [hit] }]),
    caption: queryRegion() || hit.part ? "The query, and the part searched with" : "The query",
  };
}
