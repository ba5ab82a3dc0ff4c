// What the address asks, what the scheme offers for it, and how the search API takes that.

import { FILTERS, fresh, picked, QUERY, refine, state, step } from "../core/address.js";
import { ask, server } from "../core/server.js";

export const isSearch = () => ["image", "upload", "colors", "text", "like"].some((key) => state().has(key));

/** @param {Catalog} catalog */
export const currentScheme = ({ schemes }) => schemes.find(({ name }) => name === state().get("scheme")) ?? schemes[0];

/** @param {Catalog} catalog */
export const takesWords = ({ schemes }) => schemes.some(({ can }) => can.includes("text"));

/**
 * The address of a new question. A switch that tells what kind of picture the last one was stays only among uploads.
 * @param {Changes} query
 */
export function searchWith(query) {
  const stale =
    query.upload && state().has("upload") ? [] : (server.catalog?.switches ?? []).filter((each) => each.needs_picture);
  return fresh({ ...Object.fromEntries(stale.map(({ name }) => [name, null])), ...query });
}

/**
 * The query's picture, if it has one.
 * @returns {Pictured | undefined}
 */
export function queryImage() {
  const [upload, image] = [state().get("upload"), state().get("image")];
  if (upload) return ask(`uploads/${encodeURIComponent(upload)}`).value;
  return image ? ask(`images/${encodeURIComponent(image)}`).value : undefined;
}

export const queryRegion = () =>
  state()
    .get("region")
    ?.match(/^\d+(,\d+){3}$/)?.[0]
    .split(",")
    .map(Number);

/** Words and colours choose their own feature. */
const isByExample = () => !state().has("text") && !state().has("colors");

/** @param {Catalog} catalog */
export function switches(catalog) {
  const [now, { can }] = [state(), currentScheme(catalog)];
  return catalog.switches
    .filter(({ name }) => can.includes(name))
    .map((each) => {
      const applies = each.needs_picture ? now.has("image") || now.has("upload") : !each.weighs || isByExample();
      const isOn = now.has(each.name) ? now.get(each.name) !== "0" : isOnUnasked(each);
      return { ...each, applies, isOn: applies && isOn };
    });
}

/**
 * A stage that runs by itself does so for an image from outside, unless other weights have been chosen.
 * @param {Switch} stage
 */
function isOnUnasked({ automatic }) {
  const weighing = server.catalog?.switches.filter(({ weighs }) => weighs).map(({ name }) => name) ?? [];
  return automatic && state().has("upload") && !["mix", "text", ...weighing].some((key) => state().has(key));
}

/**
 * The address has a switch only while it is not as it would be anyway.
 * @param {Switch} stage @param {boolean} isOn
 */
export const setSwitch = (stage, isOn) => refine({ [stage.name]: isOn !== isOnUnasked(stage) && Number(isOn) });

/**
 * The slider of a scheme that weighs two features. `share` is the second's, in percent.
 * @param {Catalog} catalog
 */
export function mixer(catalog) {
  const { weights } = currentScheme(catalog);
  const ends = Object.keys(weights).filter((name) => weights[name] > 0);
  if (ends.length !== 2) return null;
  const [first, second] = ends.map((name) => weights[name]);
  const share = Number(state().get("mix") ?? (100 * second) / (first + second));
  return { ends, share, applies: isByExample() && !switches(catalog).some(({ isOn, weighs }) => isOn && weighs) };
}

export const currentMarks = () => picked(["like", "unlike"]);

/** The marks by which the hits on the screen were ranked. Those made since wait until the user asks. */
export const rankedMarks = () => [...new URLSearchParams(step().ranked ?? currentMarks())];

/**
 * @param {Catalog} catalog @param {Pairs} marks
 * @returns {Pairs}
 */
export function searchParameters(catalog, marks = rankedMarks()) {
  // For words that the chosen scheme cannot read, the server picks one that can.
  const settings = state().has("text") && !currentScheme(catalog).can.includes("text") ? [] : ["scheme", "strategy"];
  const parameters = [...picked([...QUERY, ...FILTERS, ...settings]), ...marks];
  for (const { name, applies, isOn } of switches(catalog))
    if (applies && state().has(name)) parameters.push([name, isOn ? "1" : "0"]);
  const mix = mixer(catalog);
  if (mix?.applies && state().has("mix"))
    parameters.push(["weights", `${mix.ends[0]}=${100 - mix.share},${mix.ends[1]}=${mix.share}`]);
  return parameters;
}

/** One search for all the hits there will be: asking for more later could put nearer ones below farther ones. */
export const MOST_HITS = 1000;

/** @param {Catalog} catalog */
export const hitsParameters = (catalog) => [...searchParameters(catalog), ["k", `${MOST_HITS}`], ["brief", "1"]];
