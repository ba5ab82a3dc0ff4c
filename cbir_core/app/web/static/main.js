// The page is a function of the address and the server's answers. This draws it whenever either changes.

import { amend, state, step } from "./core/address.js";
import { ignoreStrayClicks } from "./core/clicks.js";
import { h, render } from "./core/dom.js";
import { followScroll, isOutdated } from "./core/grid.js";
import { notePlace, restoreScroll, settle, walkWithArrows } from "./core/place.js";
import { fetchRecords } from "./core/records.js";
import { drawWith, redraw } from "./core/redraw.js";
import { dropUnwanted, Failure, keepFollowing, PENDING, server } from "./core/server.js";
import { offerToken } from "./core/token.js";
import { closePanel, drawer } from "./panel/drawer.js";
import { dock, panel } from "./panel/panel.js";
import { button, message } from "./parts/controls.js";
import { listenForFiles, receiving } from "./parts/files.js";
import { activeFilters } from "./parts/filters.js";
import { header } from "./parts/header.js";
import { updateResults, waitingMarks } from "./parts/marks.js";
import { notice } from "./parts/notices.js";
import { isSearch } from "./parts/question.js";
import { viewer } from "./parts/viewer.js";
import { counted } from "./parts/words.js";
import { collection } from "./views/collection.js";
import { delivery } from "./views/delivery.js";
import { duplicates } from "./views/duplicates.js";
import { explain, repair } from "./views/failure.js";
import { images } from "./views/images.js";
import { locked } from "./views/locked.js";
import { results } from "./views/results.js";
import { shortlist } from "./views/shortlist.js";
import { endRound, tags } from "./views/tags.js";

/** @type {Record<string, (catalog: Catalog) => View>} */
const VIEWS = { collection, images, tags, duplicates, shortlist, delivery };
const MOST_PASSES = 5; // a new grid takes one for its width, one for its height, and one for its place
const root = /** @type {HTMLElement} */ (document.getElementById("page"));
/** @type {View} It stays, dimmed, until the next one can be shown. */
let shown = { title: "", content: [], isInterim: true };

const viewName = () =>
  isSearch() ? "results" : (Object.keys(VIEWS).find((name) => name === state().get("view")) ?? "collection");

/**
 * Undefined while it is on its way.
 * @param {Catalog} catalog
 * @returns {View | undefined}
 */
function currentView(catalog) {
  if (!catalog.images)
    return { title: "", content: [message("No images yet", "Run cbir add FOLDER, and they will appear here.")] };
  try {
    return (VIEWS[viewName()] ?? results)(catalog);
  } catch (thrown) {
    if (thrown === PENDING) return undefined;
    if (!(thrown instanceof Failure)) throw thrown;
    return repair(thrown) ? undefined : { title: "", content: [explain(thrown)], isInterim: true };
  }
}

/** @param {Catalog} catalog @param {boolean} isBusy */
function page(catalog, isBusy) {
  const trouble = server.trouble && h("div", { class: "toast trouble" }, server.trouble.message);
  const waiting = `Waiting to save ${counted(server.unsaved, "change")}: another command is writing to the catalog.`;
  const unsaved = server.unsaved > 0 && h("div", { class: "toast unsaved" }, waiting);
  return [
    button("Skip to the images", () => document.getElementById("view")?.focus(), { class: "skip" }),
    header(catalog, viewName()),
    drawer.isOpen && h("div", { class: "shade narrow", onclick: closePanel }),
    panel(catalog),
    h(
      "main",
      { id: "view", tabindex: -1, "aria-busy": isBusy, onkeydown: walkWithArrows },
      activeFilters(catalog),
      h("div", { class: "content" }, shown.content),
    ),
    h("div", { class: "toasts" }, trouble, unsaved, !state().has("open") && notice(), !drawer.isOpen && waitingMarks()),
    dock(),
    viewer(catalog, shown),
  ];
}

function draw() {
  const { catalog, trouble } = server;
  if (trouble?.status === 401) return render(root, locked());
  if (!catalog) return render(root, trouble && message("That did not work", trouble.message));
  notePlace();
  if (viewName() !== "tags") endRound();
  let view;
  for (let pass = 0; pass < MOST_PASSES && (!pass || (view && isOutdated())); pass++) {
    view = currentView(catalog);
    shown = view ?? shown;
    render(root, page(catalog, !view || receiving.count > 0));
    if (view && !view.isInterim) restoreScroll(step().id);
  }
  if (view) settle(view.isInterim ? undefined : step().id);
  document.title = [shown.title, "cbir"].filter(Boolean).join(" · ");
  fetchRecords();
  dropUnwanted();
}

/** @param {KeyboardEvent} event */
function shortcut({ key, target, ctrlKey, metaKey, altKey }) {
  const isTyping =
    target instanceof HTMLSelectElement ||
    (target instanceof HTMLInputElement && ["text", "search"].includes(target.type));
  if (key === "Escape") closePanel();
  else if (key === "u" && !isTyping && !(ctrlKey || metaKey || altKey)) updateResults();
}

const token = state().get("token");
if (token !== null) {
  offerToken(token);
  amend({ token: null });
}
listenForFiles();
addEventListener("click", ignoreStrayClicks, true);
addEventListener("beforeunload", (event) => server.unsaved && event.preventDefault());
addEventListener("keydown", shortcut);
addEventListener("popstate", redraw);
addEventListener("resize", redraw);
addEventListener("scroll", () => {
  followScroll();
  fetchRecords();
});
drawWith(draw);
keepFollowing();
