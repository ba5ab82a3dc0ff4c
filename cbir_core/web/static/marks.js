// Likes and unlikes.

import { api, thumbnailUrl } from "./api.js";
import { $, announce, element } from "./dom.js";
import { searchParameters } from "./offers.js";
import { refine, state } from "./state.js";

/** @param {string} side @param {string | number} id */
export function toggleMark(side, id) {
  /** @param {string} key */
  const without = (key) => state().getAll(key).filter((each) => each !== `${id}`);
  /** @type {Record<string, string[]>} */
  const marks = { like: without("like"), unlike: without("unlike") };
  if (!state().getAll(side).includes(`${id}`)) marks[side].push(`${id}`);
  refine(marks);
}

/** @param {Catalog} catalog */
export function showMarks(catalog) {
  const rows = Object.entries({ like: "More", unlike: "Less" })
    .filter(([side]) => state().has(side))
    .map(([side, title]) => {
      /** @param {string} id */
      const mark = (id) =>
        element("button", { title: "Remove this mark", onclick: () => toggleMark(side, id) }, element("img", { src: thumbnailUrl(id), alt: "Remove this mark" }));
      return element("div", { class: "marked" }, element("small", {}, title), state().getAll(side).map(mark));
    });
  const remember = () =>
    api("feedback", searchParameters(catalog), { method: "POST" }).then(
      () => announce("Remembered. Later searches from these images will use the marks."),
      (error) => announce(error.message),
    );
  $("#marks").replaceChildren(...rows, ...(rows.length ? [element("button", { onclick: remember }, "Remember these marks")] : []));
}
