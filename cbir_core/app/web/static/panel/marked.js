// Every mark that shapes the search: those in the address, and those that are remembered. Each can be taken back.

import { amend, refine, state, without } from "../core/address.js";
import { h } from "../core/dom.js";
import { focusOn } from "../core/place.js";
import { record } from "../core/records.js";
import { ask, forget as forgetAnswers, write } from "../core/server.js";
import { mayChange } from "../parts/changes.js";
import { button, icon } from "../parts/controls.js";
import { isMarked, SIDES } from "../parts/marks.js";
import { announce, complain } from "../parts/notices.js";
import { picture } from "../parts/pictures.js";
import { currentMarks, hitsParameters, searchParameters } from "../parts/question.js";
import { counted } from "../parts/words.js";

/** @param {Catalog} catalog */
export function marked(catalog) {
  const saved = ask("search", hitsParameters(catalog)).value?.marks;
  const own = currentMarks();
  const remembered = SIDES.flatMap(([side]) => (saved?.[side] ?? []).map((id) => [side, `${id}`])).filter(
    ([, id]) => !isMarked("like", id) && !isMarked("unlike", id),
  );
  const canRemember = catalog.catalogs.length === 1 && mayChange();
  return [
    own.length > 0 &&
      group("marks", "Your marks", own, "Remove the mark on", ([side, id]) => refine(without(side, id)), [
        canRemember &&
          button("Remember", () => remember(catalog), {
            class: "plain",
            title: "Use these marks in later searches too",
          }),
        button("Clear", () => refine({ like: null, unlike: null }), { class: "plain" }),
      ]),
    remembered.length > 0 &&
      group("remembered", "Remembered marks", remembered, "Forget the mark on", (mark) => forget(catalog, [mark]), [
        button("Forget all", () => forget(catalog, remembered), { class: "plain" }),
      ]),
  ];
}

/**
 * @param {string} id @param {string} title @param {Pairs} marks
 * @param {string} verb @param {(mark: string[]) => unknown} remove @param {Child[]} actions
 */
function group(id, title, marks, verb, remove, actions) {
  /** @param {string[]} mark */
  const chip = (mark) => {
    const image = record(mark[1]);
    const label = `${verb} ${image?.name ?? "this image"}`;
    return button([picture(image), icon("close")], () => remove(mark), {
      key: mark[1],
      "data-id": mark[1],
      title: label,
      "aria-label": label,
    });
  };
  const rows = SIDES.map(([side]) => {
    const chips = marks.filter(([own]) => own === side).map(chip);
    return (
      chips.length > 0 &&
      h("div", { class: `marked ${side}` }, h("small", {}, side === "like" ? "More" : "Less"), h("div", {}, chips))
    );
  });
  return h("div", { id, class: "marks" }, h("div", { class: "title" }, h("h2", {}, title), actions), rows);
}

/** @param {Catalog} catalog */
async function remember(catalog) {
  const [asked, count] = [location.search, currentMarks().length];
  const hasQuery = ["image", "upload", "colors", "text"].some((key) => state().has(key));
  try {
    await write("feedback", searchParameters(catalog, currentMarks()), { method: "POST" });
  } catch (failure) {
    return complain(/** @type {Error} */ (failure));
  }
  forgetAnswers("search");
  focusOn("view");
  announce(`Remembered ${counted(count, "mark")} for later searches.`);
  // They now come from the catalog. Left in the address too, they would outlast being forgotten.
  if (location.search === asked)
    amend({ like: null, unlike: null, ...(!hasQuery && { image: state().get("like") }) }, { ranked: undefined });
}

/** @param {Catalog} catalog @param {Pairs} marks */
function forget(catalog, marks) {
  const [query, search] = [searchParameters(catalog, []), searchParameters(catalog)];
  const undo = () => write("feedback", [...query, ...marks], { method: "POST" }).catch(complain);
  const done = () => {
    focusOn("view");
    announce(`Forgot ${counted(marks.length, "mark")}.`, undo);
  };
  write("feedback", [...search, ...marks.map(([, id]) => ["forget", id])], { method: "DELETE" }).then(done, complain);
}
