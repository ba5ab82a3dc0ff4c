// Likes and unlikes.

import { api, thumbnailUrl } from "./api.js";
import { $, announce, element } from "./dom.js";
import { refine, searchParameters, state } from "./state.js";

export function toggleMark(side, id) {
  const without = (key) => state().getAll(key).filter((each) => each !== `${id}`);
  const marks = { like: without("like"), unlike: without("unlike") };
  if (!state().getAll(side).includes(`${id}`)) marks[side].push(id);
  refine(marks);
}

export function showMarks(catalog) {
  const rows = Object.entries({ like: "More", unlike: "Less" })
    .filter(([side]) => state().has(side))
    .map(([side, title]) => {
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
