// Whether we have what an upload shows.

import { refine } from "../core/address.js";
import { h } from "../core/dom.js";
import { button } from "../parts/controls.js";
import { filters } from "../parts/filters.js";
import { corners, figure } from "../parts/pictures.js";
import { queryImage, queryRegion, switches } from "../parts/question.js";
import { baseName, counted } from "../parts/words.js";

/** @type {Record<string, string>} */
const RELATIONS = { identical: "is the very same file as", copy: "is a copy of", same: "shows" };

/**
 * The query's rectangle, and where these hits were found in it.
 * @param {Hit[]} hits
 * @returns {Shape[]}
 */
export function shapesOn(hits) {
  const region = queryRegion();
  const outlines = hits.flatMap(({ outline, match }) =>
    outline ? [{ kind: match === "colorway" ? match : "found", points: outline }] : [],
  );
  return [...(region ? [{ kind: "region", points: corners(region) }] : []), ...outlines.toReversed()];
}

/**
 * @param {Catalog} catalog @param {Answers["search"]} answer
 * @param {Hit[]} same @param {Hit[]} colorways @param {Child} note
 */
export function verdict(catalog, answer, same, colorways, note) {
  const query = queryImage();
  const among = filters().length ? " among the images that pass the filters" : "";
  const others = colorways.length ? ` The design is also here in ${counted(colorways.length, "other colourway")}.` : "";
  /** @returns {string[]} */
  const words = () => {
    if (same[0]?.match)
      return ["found", "We have this", `It ${RELATIONS[same[0].match]} ${baseName(same[0])}.${others}`];
    if (colorways.length)
      return ["colorway", "We have this design in other colours", `These colours were not found${among}.`];
    if (answer.confirmed === null)
      return ["unknown", "Not checked", "This scheme has no keypoints, so it finds only look-alikes."];
    return [
      "unknown",
      "Not found",
      `Nothing was confirmed${among}. Plain, striped and woven cloths seldom can be, so check the look-alikes.`,
    ];
  };
  const [kind, title, text] = words();
  const shown = same.length ? same : colorways;
  const picture = h(
    "div",
    { class: "evidence", style: { "--aspect": query ? query.width / query.height : 1 } },
    query && figure(query, shapesOn(shown)),
  );
  const untried = switches(catalog).filter(({ needs_picture, isOn }) => needs_picture && !isOn && !shown.length);
  const offers = untried.map(({ name, label, help }) =>
    button(`Try “${label}”`, () => refine({ [name]: 1 }), { title: help }),
  );
  const said = [
    h("h1", {}, title),
    h("p", {}, text),
    h("p", { class: "note" }, note),
    offers.length > 0 && h("div", { class: "tools" }, offers),
  ];
  return h("div", { id: "verdict", class: kind }, picture, h("div", {}, said));
}
