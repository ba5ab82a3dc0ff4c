// The side panel: the ways to ask, and to narrow the answer.

import { changed, go, refine, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { mayChange } from "../parts/changes.js";
import { button, form, select } from "../parts/controls.js";
import { choose } from "../parts/files.js";
import { currentScheme, isSearch, mixer, searchWith, setSwitch, switches, takesWords } from "../parts/question.js";
import { closePanel, isDrawerOpen, openPanel } from "./drawer.js";
import { facets } from "./facets.js";
import { marked } from "./marked.js";
import { palette } from "./palette.js";
import { query } from "./query.js";

/** @param {string} title @param {boolean} open @param {Child[]} content */
const section = (title, open, ...content) => h("details", { key: title, open }, h("summary", {}, title), content);

let wasOpen = false;

/**
 * The drawer takes the focus when it opens, and gives it back.
 * @param {HTMLElement} element
 */
function followDrawer(element) {
  if (wasOpen !== isDrawerOpen()) (wasOpen ? document.getElementById("open-drawer") : element)?.focus();
  wasOpen = isDrawerOpen();
}

/** @param {Catalog} catalog */
export function panel(catalog) {
  const [scheme, shown] = [currentScheme(catalog), query()];
  const drop = [
    h("strong", {}, shown ? "Choose another image" : "Choose an image"),
    !shown && h("small", {}, "or drop or paste one anywhere"),
  ];
  return h(
    "aside",
    { "aria-label": "Search", tabindex: -1, class: isDrawerOpen() ? "open" : undefined, after: followDrawer },
    shown,
    h(
      "div",
      { class: "sources" },
      button(drop, choose("file"), { class: "drop", id: "pick" }),
      mayChange() && button("Check a folder as a delivery", choose("folder"), { class: "plain" }),
    ),
    takesWords(catalog) && words(Boolean(shown)),
    isSearch() && marked(catalog),
    isSearch() && section("Refine", true, mix(catalog), stages(catalog)),
    scheme.can.includes("colors") && section("Search by colours", state().has("colors"), palette()),
    section("Filters", true, facets(catalog)),
    catalog.schemes.length > 1 && section("Settings", state().has("scheme"), settings(catalog)),
    button("Show the images", closePanel, { class: "primary narrow done" }),
  );
}

export const dock = () =>
  h(
    "div",
    { class: "dock narrow", inert: isDrawerOpen() },
    button("Choose an image", choose("file")),
    button("Refine and filter", openPanel, { class: "primary", id: "open-drawer" }),
  );

/** @param {boolean} hasImage whether the words are to vary the query image */
function words(hasImage) {
  /** @param {Record<string, string>} values */
  const find = ({ text }) => {
    go(hasImage ? changed({ text }) : searchWith({ text }));
  };
  const box = {
    name: "text",
    type: "search",
    value: state().get("text") ?? "",
    placeholder: hasImage ? "Like this, but…" : "Describe it…",
    "aria-label": hasImage ? "Like this, but" : "Describe it in words",
  };
  return form({ class: "inline" }, find, h("input", box), h("button", {}, "Find"));
}

/** @type {Record<string, string>} What a feature stands for, where its own name would not say. */
const PLAIN_NAMES = { dinov2: "design", siglip: "subject", color: "colour" };

/** @param {Catalog} catalog */
function mix(catalog) {
  const { ends, share, applies } = mixer(catalog) ?? {};
  if (!ends) return null;
  const labels = ends.map((name) => PLAIN_NAMES[name] ?? name);
  const range = {
    id: "mix",
    type: "range",
    min: 0,
    max: 100,
    step: 5,
    value: `${share}`,
    disabled: !applies,
    "aria-label": `From ${labels.join(" to ")}`,
  };
  const slider = h("input", { ...range, onchange: (event) => refine({ mix: event.target.value }) });
  return h(
    "div",
    { class: "mixer" },
    h(
      "div",
      { "aria-hidden": true },
      labels.map((name) => h("small", {}, name)),
    ),
    slider,
  );
}

/** @param {Catalog} catalog */
const stages = (catalog) =>
  switches(catalog).map((stage) => {
    const { name, label, help, applies, isOn } = stage;
    const input = h("input", {
      type: "checkbox",
      role: "switch",
      disabled: !applies,
      checked: isOn,
      onchange: (event) => setSwitch(stage, event.target.checked),
    });
    return h("label", { class: "switch", key: name, title: help }, input, label);
  });

/** @param {Catalog} catalog */
const settings = (catalog) =>
  select(
    "Scheme",
    catalog.schemes.map(({ name }) => [name, name]),
    currentScheme(catalog).name,
    (scheme) => refine({ scheme, strategy: null, cluster: null, branches: null }),
  );
