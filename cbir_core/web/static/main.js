import { api } from "./api.js";
import { clusters, collection, duplicates } from "./browse.js";
import { setUpControls, showControls } from "./controls.js";
import { $, counted, element, message } from "./dom.js";
import { results } from "./results.js";
import { changed, fresh, isSearch, link, state } from "./state.js";

const VIEWS = new Map(Object.entries({ collection, clusters, duplicates }));
const POLL_MILLISECONDS = 5000;
/** @type {Catalog | undefined} */
let catalog;
let latestRender = 0;

const currentView = () => (isSearch() ? results : (VIEWS.get(state().get("view") ?? "") ?? collection));

/** The same object until the catalog changes. */
async function loadCatalog() {
  const next = await api("catalog");
  if (next.generation === catalog?.generation) return catalog;
  catalog = { ...next, ...(await api("folders")) };
  $("#count").textContent = `${catalog.name} · ${counted(catalog.images, "image")}`;
  return catalog;
}

function showNavigation() {
  /** @param {[string, unknown]} entry */
  const tab = ([name, view]) =>
    link(fresh({ view: view === collection ? null : name }), { "aria-current": view === currentView() ? "page" : undefined }, name[0].toUpperCase() + name.slice(1));
  $("nav").replaceChildren(...[...VIEWS].map(tab));
}

async function content() {
  try {
    catalog ??= await loadCatalog();
    showControls(catalog);
    return catalog.images ? await currentView()(catalog) : [message("No images yet", "Run cbir add FOLDER, and they will appear here.")];
  } catch (error) {
    const failure = message("That did not work", /** @type {Error} */ (error).message, "alert");
    failure.append(element("button", { onclick: () => render() }, "Try again"));
    return [failure];
  }
}

async function render({ keepPlace = false } = {}) {
  const [main, turn] = [$("main"), ++latestRender];
  $("#viewer").close();
  main.ariaBusy = "true";
  showNavigation();
  const parts = await content();
  if (turn !== latestRender) return;
  const focused = main.contains(document.activeElement) && document.activeElement;
  main.replaceChildren(...parts);
  main.ariaBusy = "false";
  if (focused) (document.getElementById(focused.id) ?? /** @type {HTMLElement?} */ (main.querySelector("a, button")))?.focus({ preventScroll: true });
  if (!keepPlace) scrollTo(0, 0);
}

async function poll() {
  const known = catalog;
  if (document.hidden || (await loadCatalog().catch(() => known)) === known) return;
  // Only an overview at rest is redrawn: results must not move under the pointer.
  if (currentView() === collection && !scrollY) render({ keepPlace: true });
}

if (state().has("token")) history.replaceState(null, "", changed({ token: null }));
setUpControls();
addEventListener("statechange", (event) => render(/** @type {CustomEvent} */ (event).detail));
addEventListener("popstate", () => render({ keepPlace: true }));
setInterval(poll, POLL_MILLISECONDS);
render({ keepPlace: true });
