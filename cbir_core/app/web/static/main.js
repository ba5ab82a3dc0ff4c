// The page is a function of the address and the server's answers. This draws it whenever either changes.

import { amend, state, step } from "./core/address.js";
import { ignoreStrayClicks } from "./core/clicks.js";
import { h, render } from "./core/dom.js";
import { followScroll, isOutdated } from "./core/grid.js";
import { notePlace, restoreScroll, settle, walkWithArrows } from "./core/place.js";
import { fetchRecords } from "./core/records.js";
import { drawWith, redraw } from "./core/redraw.js";
import { dropUnwanted, Failure, keepFollowing, PENDING, server } from "./core/server.js";
import { offerToken, takeRefusal } from "./core/token.js";
import { closePanel, isDrawerOpen } from "./panel/drawer.js";
import { dock, panel } from "./panel/panel.js";
import { bulkBar, selectAll } from "./parts/bulk.js";
import { mayChange, redo, undoLatest } from "./parts/changes.js";
import { button, message, progressWords } from "./parts/controls.js";
import { drafts } from "./parts/fields.js";
import { listenForFiles, receiving } from "./parts/files.js";
import { activeFilters } from "./parts/filters.js";
import { header } from "./parts/header.js";
import { updateResults, waitingMarks } from "./parts/marks.js";
import { complain, notice, warn } from "./parts/notices.js";
import { isSearch } from "./parts/question.js";
import { selected, selectIn, selectNone } from "./parts/selection.js";
import { viewer } from "./parts/viewer.js";
import { counted } from "./parts/words.js";
import { collection } from "./views/collection.js";
import { delivery } from "./views/delivery.js";
import { duplicates } from "./views/duplicates.js";
import { explain, repair, unread } from "./views/failure.js";
import { images } from "./views/images.js";
import { locked } from "./views/locked.js";
import { results } from "./views/results.js";
import { shortlist } from "./views/shortlist.js";
import { endRound, tags } from "./views/tags.js";

/** @type {Record<string, (catalog: Catalog) => View>} */
const VIEWS = { collection, images, tags, duplicates, shortlist, delivery, unread };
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
  const advice = catalog.work
    ? "They will appear here as they are read."
    : "Run cbir add FOLDER, and they will appear here.";
  if (!catalog.images) return { title: "", content: [message("No images yet", advice)] };
  try {
    return (VIEWS[viewName()] ?? results)(catalog);
  } catch (thrown) {
    if (thrown === PENDING) return undefined;
    if (!(thrown instanceof Failure)) throw thrown;
    return repair(thrown) ? undefined : { title: "", content: [explain(thrown)], isInterim: true };
  }
}

/** @param {Progress} progress */
const work = (progress) =>
  h(
    "div",
    { class: "toast work" },
    progressWords(progress),
    h("progress", { max: progress.total, value: progress.done }),
  );

/** @param {Catalog} catalog @param {boolean} isBusy */
function page(catalog, isBusy) {
  const trouble = server.trouble && h("div", { class: "toast trouble" }, server.trouble.message);
  const waiting = `Waiting to save ${counted(server.unsaved, "change")}: another command is writing to the catalog.`;
  const unsaved = server.unsaved > 0 && h("div", { class: "toast unsaved" }, waiting);
  return [
    button("Skip to the images", () => document.getElementById("view")?.focus(), { class: "skip" }),
    header(catalog, viewName()),
    isDrawerOpen() && h("div", { class: "shade narrow", onclick: closePanel }),
    panel(catalog),
    h(
      "main",
      {
        id: "view",
        tabindex: -1,
        "aria-busy": isBusy,
        inert: isDrawerOpen(),
        class: selected.size ? "selecting" : undefined,
        onkeydown: walkWithArrows,
      },
      activeFilters(catalog),
      h("div", { class: "content" }, shown.content),
    ),
    h(
      "div",
      { class: "toasts" },
      catalog.work && work(catalog.work),
      trouble,
      unsaved,
      !state().has("open") && notice(),
      !isDrawerOpen() && waitingMarks(),
      !isDrawerOpen() && bulkBar(catalog, shown),
    ),
    dock(),
    viewer(catalog, shown),
  ];
}

function draw() {
  const { catalog, trouble } = server;
  if (trouble?.status === 401) return render(root, locked());
  if (!catalog) return render(root, trouble && message("That did not work", trouble.message));
  if (takeRefusal()) warn("That link does not work. This is the page that you had before.");
  notePlace();
  if (viewName() !== "tags") endRound();
  let view;
  for (let pass = 0; pass < MOST_PASSES && (!pass || (view && isOutdated())); pass++) {
    view = currentView(catalog);
    shown = view ?? shown;
    selectIn(shown);
    render(root, page(catalog, !view || receiving.isBusy));
    if (view && !view.isInterim) restoreScroll(step().id);
  }
  if (view) settle(view.isInterim ? undefined : step().id);
  document.title = [shown.title, "cbir"].filter(Boolean).join(" · ");
  fetchRecords();
  dropUnwanted();
}

/** @param {KeyboardEvent} event */
function shortcut(event) {
  const { key, target, ctrlKey, metaKey, altKey, shiftKey } = event;
  const isTyping =
    target instanceof HTMLSelectElement ||
    (target instanceof HTMLInputElement && ["text", "search"].includes(target.type));
  const command = !isTyping && !altKey && (ctrlKey || metaKey) && key.toLowerCase();
  if (key === "Escape" && isDrawerOpen()) closePanel();
  else if (key === "Escape" && !state().has("open") && !isTyping) selectNone();
  else if (key === "u" && !isTyping && !(ctrlKey || metaKey || altKey)) updateResults();
  else if (command === "a" && !state().has("open")) selectAll(shown).catch(complain);
  else if (command === "z" && mayChange()) (shiftKey ? redo : undoLatest)();
  else return;
  if (command) event.preventDefault();
}

const token = state().get("token");
if (token !== null) {
  offerToken(token);
  amend({ token: null });
}
listenForFiles();
addEventListener("click", ignoreStrayClicks, true);
addEventListener("beforeunload", (event) => (server.unsaved || drafts.size) && event.preventDefault());
addEventListener("keydown", shortcut);
addEventListener("popstate", redraw);
addEventListener("resize", redraw);
addEventListener("scroll", () => {
  followScroll();
  fetchRecords();
});
drawWith(draw);
keepFollowing();
