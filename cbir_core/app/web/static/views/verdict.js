// Whether we have what an upload shows.

import { h } from "../core/dom.js";
import { button } from "../parts/controls.js";
import { filters } from "../parts/filters.js";
import { queryImage, setSwitch, switches } from "../parts/question.js";
import { baseName, counted } from "../parts/words.js";
import { agreementOf, outlinedQuery, pair, toneOf } from "./evidence.js";

/** @type {Record<string, string>} */
const RELATIONS = { identical: "is the very same file as", copy: "is a copy of", same: "shows" };

/**
 * A title and an explanation.
 * @param {Answers["search"]} answer @param {boolean} hasParts
 */
function words({ hits: [first], confirmed, designs, other_colorways }, hasParts) {
  const among = filters().length ? " among the images that pass the filters" : "";
  const others = other_colorways ? ` The design is also here in ${counted(other_colorways, "other colourway")}.` : "";
  if (designs > 1) return [`We have ${designs} of the designs in this`, "Each is shown below, with its own hits."];
  if (first?.match === "colorway")
    return ["We have this design in other colours", `These colours were not found${among}.`];
  if (first?.match === "design")
    return [
      "We have this design",
      `The photo cannot settle which colours it has. The nearest is ${baseName(first)}.${others}`,
    ];
  if (first?.match) return ["We have this", `It ${RELATIONS[first.match]} ${baseName(first)}.${others}`];
  if (first?.likely)
    return ["Probably this one", `${baseName(first)} stands far clear of the rest${among}, but was not confirmed.`];
  if (confirmed === null) return ["Not checked", "This scheme has no keypoints, so it finds only look-alikes."];
  const whose = hasParts ? " of each numbered part" : "";
  return [
    "Not found",
    `Nothing was confirmed${among}. Plain, striped and woven cloths seldom can be, so check the look-alikes${whose}.`,
  ];
}

/** @param {Catalog} catalog @param {Answers["search"]} answer @param {Part[]} parts @param {string} note */
export function verdict(catalog, answer, parts, note) {
  const [query, [first], [title, text]] = [queryImage(), answer.hits, words(answer, parts.length > 1)];
  const beside = query && parts.length === 1 && pair(query, parts[0]);
  const untried = switches(catalog).filter(({ needs_picture, isOn }) => needs_picture && !isOn && !answer.confirmed);
  const offers = untried.map((each) =>
    button(`Try “${each.label}”`, () => setSwitch(each, true), { title: each.help }),
  );
  const said = [
    h("h1", {}, title),
    h("p", {}, text),
    h("p", { class: "note" }, [beside && first.agreement && `${agreementOf(first)}.`, note].filter(Boolean).join(" ")),
    offers.length > 0 && h("div", { class: "tools" }, offers),
  ];
  return h(
    "div",
    { id: "verdict", class: `${toneOf(first)} ${parts.length > 1 ? "several" : ""}` },
    query && outlinedQuery(query, parts),
    h("div", { class: "said" }, said),
    beside,
  );
}
