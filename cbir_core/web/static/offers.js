// What a scheme offers, as the API tells it, and how much of that applies to the current question.

import { currentScheme, QUESTION, state } from "./state.js";

const QUERY_KINDS = ["text", "colors"];
/** The rest of what a scheme can do are stages, and each gets a switch. */
const WITH_OWN_CONTROLS = [...QUERY_KINDS, "feedback", "confirm"];

/** Plain words for the stages that come with cbir. Any other goes by its name. */
const STAGES = new Map(
  Object.entries({
    photo: { label: "Phone photo", needsPicture: true, weighs: false },
    pattern: { label: "Any colourway", needsPicture: false, weighs: true },
    expand: { label: "Follow neighbours", needsPicture: false, weighs: false },
  }),
);

/** Words and colours choose their own feature. */
const byExample = () => !QUERY_KINDS.some((kind) => state().has(kind));

/** @param {Scheme} scheme */
export function stages(scheme) {
  const now = state();
  return scheme.can
    .filter((name) => !WITH_OWN_CONTROLS.includes(name))
    .map((name) => {
      const { label = name, needsPicture = false, weighs = false } = STAGES.get(name) ?? {};
      const applies = needsPicture ? now.has("image") || now.has("upload") : !weighs || byExample();
      return { name, label, weighs, applies, on: applies && now.has(name) };
    });
}

/**
 * The slider of a scheme that weighs two features. `share` is the second's, in percent.
 * @param {Scheme} scheme
 */
export function mixer(scheme) {
  const ends = Object.keys(scheme.weights).filter((name) => scheme.weights[name] > 0);
  if (ends.length !== 2) return null;
  const [first, second] = ends.map((name) => scheme.weights[name]);
  const share = Number(state().get("mix") ?? (100 * second) / (first + second));
  return { ends, share, applies: byExample() && !stages(scheme).some(({ on, weighs }) => on && weighs) };
}

/**
 * The state as the search API takes it.
 * @param {Catalog} catalog
 */
export function searchParameters(catalog) {
  const [now, scheme] = [state(), currentScheme(catalog)];
  const parameters = [...now].filter(([key]) => [...QUESTION, "scheme", "strategy", "folder"].includes(key));
  for (const { name, on } of stages(scheme)) if (on) parameters.push([name, "1"]);
  const mix = mixer(scheme);
  if (mix?.applies && now.has("mix")) parameters.push(["weights", `${mix.ends[0]}=${100 - mix.share},${mix.ends[1]}=${mix.share}`]);
  return parameters;
}
