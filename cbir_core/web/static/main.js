import { api } from "./api.js";
import { clusters, collection, duplicates } from "./browse.js";
import { setUpControls, showControls } from "./controls.js";
import { $, counted, element, message } from "./dom.js";
import { results } from "./results.js";
import { changed, fresh, isSearch, link, state } from "./state.js";

const VIEWS = new Map(Object.entries({ collection, clusters, duplicates }));
const POLL_MILLISECONDS = 5000;
let catalog = null;
let latestRender = 0;

const currentView = () => (isSearch() ? results : (VIEWS.get(state().get("view")) ?? collection));

/** Whether the catalog has changed since it was last loaded. */
async function loadCatalog() {
  const next = await api("catalog");
  if (next.generation === catalog?.generation) return false;
  catalog = { ...next, ...(await api("folders")) };
  $("#count").textContent = `${catalog.name} · ${counted(catalog.images, "image")}`;
  return true;
}

function showNavigation() {
  const tab = ([name, view]) =>
    link(fresh({ view: view === collection ? null : name }), { "aria-current": view === currentView() ? "page" : undefined }, name[0].toUpperCase() + name.slice(1));
  $("nav").replaceChildren(...[...VIEWS].map(tab));
}

async function content() {
  try {
    if (!catalog) await loadCatalog();
    showControls(catalog);
    return catalog.images ? await currentView()(catalog) : [message("No images yet", "Run cbir add FOLDER, and they will appear here.")];
  } catch (error) {
    const failure = message("That did not work", error.message, "alert");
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
  if (focused) (document.getElementById(focused.id) ?? main.querySelector("a, button"))?.focus({ preventScroll: true });
  if (!keepPlace) scrollTo(0, 0);
}

async function poll() {
  if (document.hidden || !(await loadCatalog().catch(() => false))) return;
  // Only an overview at rest is redrawn: results must not move under the pointer.
  if (currentView() === collection && !scrollY) render({ keepPlace: true });
}

if (state().has("token")) history.replaceState(null, "", changed({ token: null }));
setUpControls();
addEventListener("statechange", ({ detail }) => render(detail));
addEventListener("popstate", () => render({ keepPlace: true }));
setInterval(poll, POLL_MILLISECONDS);
render({ keepPlace: true });
