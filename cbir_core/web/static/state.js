// The address bar holds the whole state, so back, forward, reload and bookmarks need no code of their own.

import { element } from "./dom.js";

const QUESTION = ["image", "upload", "colors", "text", "region", "like", "unlike", "photo"];
const PLACE = ["view", "cluster"];

export const state = () => new URLSearchParams(location.search);

export const isSearch = () => ["image", "upload", "colors", "text", "like"].some((key) => state().has(key));

/** The address with these changes. An empty value removes its key. */
export function changed(changes) {
  const next = state();
  for (const [key, value] of Object.entries(changes)) {
    next.delete(key);
    for (const each of [value].flat()) if (each || each === 0) next.append(key, each);
  }
  return `?${next}`;
}

/** The address of a new question or view. Settings such as the scheme carry over. */
export function fresh(changes) {
  return changed({ ...Object.fromEntries([...QUESTION, ...PLACE].map((key) => [key, null])), ...changes });
}

export function go(address, { keepPlace = false } = {}) {
  if (address !== location.search) history.pushState(null, "", address);
  dispatchEvent(new CustomEvent("statechange", { detail: { keepPlace } }));
}

export const refine = (changes) => go(changed(changes), { keepPlace: true });

export function link(address, properties, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(address);
  };
  return element("a", { href: address, onclick, ...properties }, ...children);
}

export const currentScheme = (catalog) =>
  catalog.schemes.find((scheme) => scheme.name === state().get("scheme")) ?? catalog.schemes[0];

/** Which of the settings apply to the current question and scheme. */
export function applicable(catalog) {
  const [now, scheme] = [state(), currentScheme(catalog)];
  const byImage = !now.has("colors") && !now.has("text");
  const pattern = byImage && scheme.can.includes("pattern");
  const mixable = "color" in scheme.weights && "texture" in scheme.weights;
  return { photo: now.has("image") || now.has("upload"), pattern, mix: byImage && mixable && !(pattern && now.has("pattern")) };
}

/** The state as the search API takes it. */
export function searchParameters(catalog) {
  const [now, applies] = [state(), applicable(catalog)];
  const keys = [...QUESTION, "scheme", "strategy", "folder", "expand", "pattern"];
  const parameters = [...now].filter(([key]) => keys.includes(key) && applies[key] !== false);
  if (applies.mix && now.has("mix")) parameters.push(["weights", `color=${100 - now.get("mix")},texture=${now.get("mix")}`]);
  return parameters;
}
