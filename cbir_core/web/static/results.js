// The hits of the current search.

import { api } from "./api.js";
import { card, chips, growingGrid, nameLine } from "./cards.js";
import { counted, element, heading, iconButton, message } from "./dom.js";
import { toggleMark } from "./marks.js";
import { searchParameters } from "./offers.js";
import { state } from "./state.js";
import { openViewer } from "./viewer.js";

const PAGE = 40;
const MOST_HITS = 1000;

/** @param {Catalog} catalog */
export async function results(catalog) {
  const parameters = searchParameters(catalog);
  /** @param {number} k */
  const search = (k) => api("search", [...parameters, ["k", `${Math.min(k, MOST_HITS)}`]]);
  const { hits, uncovered, remembered } = await search(PAGE);
  if (!hits.length) return [message("Nothing found", "This scheme covers no image here yet.")];

  /** @param {Hit} hit */
  const hitCard = (hit) => {
    /** @param {"like" | "unlike"} side @param {string} label */
    const mark = (side, label) =>
      iconButton(side, label, () => toggleMark(side, hit.id), {
        id: `${side}-${hit.id}`,
        "aria-pressed": state().getAll(side).includes(`${hit.id}`),
      });
    const actions = [
      hit.match
        ? element("small", { title: "Confirmed: found in the query" }, hit.match)
        : element("small", { title: "Distance: 0 is identical, about 1 is unrelated" }, hit.distance.toFixed(2)),
      mark("like", "More like this"),
      mark("unlike", "Less like this"),
      iconButton("enlarge", "Larger view", () => openViewer(hits, hits.indexOf(hit))),
    ];
    return card(hit, chips(hit.colors), nameLine(hit), element("div", { class: "row" }, actions));
  };

  /** @param {number} shown */
  const more = async (shown) => {
    if (shown < PAGE || shown >= MOST_HITS) return [];
    const known = new Set(hits.map((hit) => hit.id));
    const further = (await search(shown + PAGE)).hits.filter((hit) => !known.has(hit.id));
    hits.push(...further);
    return further.map(hitCard);
  };

  const notes = [
    "Nearest first.",
    remembered && `Shaped by ${counted(remembered, "remembered mark")}.`,
    uncovered && `This scheme does not cover ${counted(uncovered, "image")} yet.`,
  ];
  const title = state().has("text") ? `“${state().get("text")}”` : state().has("colors") ? "In these colours" : "Look-alikes";
  return [...heading(title, notes.filter(Boolean).join(" ")), ...growingGrid("grid hits", hits.map(hitCard), more)];
}
