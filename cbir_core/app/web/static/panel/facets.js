// What there is to filter by: the folders, and each field with its commonest values among the images that pass.

import { picked, refine, state, without } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { ask } from "../core/server.js";
import { button, form } from "../parts/controls.js";
import { addFilter, filters } from "../parts/filters.js";
import { baseName, labelOf } from "../parts/words.js";

const SHOWN_FOLDERS = 60;
const SHOWN_VALUES = 8;
const SHOWN_COLORS = 40;
const FEW_FOLDERS = 12;
const OPEN_FIELDS = 2;
const OPERATORS = {
  text: [
    ["~", "has"],
    ["=", "is"],
    ["!=", "is not"],
  ],
  ordered: [
    ["<=", "at most"],
    [">=", "at least"],
    ["=", "is"],
  ],
};
/** @type {Record<string, FieldSummary["kind"]>} Nearly every file has its own value of these, so none are listed. */
const MEASURES = { width: "number", height: "number", bytes: "number", added: "date" };
/** @type {FieldSummary[]} They stay while the next are on their way. */
let fields = [];
/** @type {Set<string> | undefined} Settled once, so that choosing a value folds nothing away. */
let openAtFirst;
/** @type {Map<string, boolean>} By field, whether it has values to click. */
const hasValues = new Map();
let folderWords = "";

/** @param {Catalog} catalog */
export function facets(catalog) {
  const { value } = ask("fields", [...filters(), ...picked(["find"]), ["values", `${SHOWN_COLORS}`]]);
  fields =
    value?.fields.map((each) =>
      each.name === "color" ? each : { ...each, commonest: each.commonest.slice(0, SHOWN_VALUES) },
    ) ?? fields;
  const own = fields.filter(({ name }) => !catalog.facts.includes(name));
  if (fields.length)
    openAtFirst ??= new Set(
      own
        .filter((each) => each.usual_kind === "text" && repeated(each).length > 1)
        .toSorted((one, other) => Number(one.name === "color") - Number(other.name === "color"))
        .slice(0, OPEN_FIELDS)
        .map(({ name }) => name),
    );
  const ofFile = [
    ...fields.filter((each) => !own.includes(each)),
    ...Object.entries(MEASURES)
      .filter(([name]) => catalog.fields.includes(name))
      .map(([name, kind]) => ({ name, kind, usual_kind: kind, distinct: 0, commonest: [] })),
  ];
  // Their order is settled once too, so that choosing a value moves nothing.
  for (const field of own) if (!hasValues.has(field.name)) hasValues.set(field.name, repeated(field).length > 0);
  const [first, rest] = [true, false].map((wanted) => own.filter(({ name }) => hasValues.get(name) === wanted));
  return h(
    "div",
    { class: "facets" },
    [...first, ...rest].map(facet),
    !catalog.shared && folders(),
    ofFile.length > 0 && h("details", { class: "facets" }, h("summary", {}, "the file"), ofFile.map(facet)),
  );
}

/** @param {FieldSummary} field */
const repeated = ({ commonest, distinct }) =>
  commonest.filter(({ images }) => images > 1 || distinct <= commonest.length);

/** @param {FieldSummary} field */
function facet(field) {
  const { name, usual_kind: kind } = field;
  /** @param {FieldSummary["commonest"][0]} common */
  const choice = ({ value, images }) => {
    const condition = `${name}= ${value}`.replace(/= (?![=<>])/, "="); // only such a start needs the space
    const isOn = state().getAll("where").includes(condition);
    const toggle = () => (isOn ? refine(without("where", condition)) : addFilter(condition));
    return button([h("span", { title: value }, value), h("small", {}, images.toLocaleString())], toggle, {
      key: value,
      "aria-pressed": isOn,
    });
  };
  const operators = OPERATORS[kind === "text" ? "text" : "ordered"].map(([value, words]) =>
    h("option", { value }, words),
  );
  const other = form(
    { class: "inline" },
    ({ operator, operand }, element) => {
      element.reset();
      addFilter(`${name}${operator}${operand}`);
    },
    h("select", { name: "operator", "aria-label": `How to compare ${labelOf(name)}` }, operators),
    h("input", {
      name: "operand",
      type: "text",
      required: true,
      placeholder: kind === "date" ? "2024-03" : "",
      "aria-label": `Value of ${labelOf(name)}`,
    }),
    h("button", {}, "Add"),
  );
  return h(
    "details",
    { key: name, open: openAtFirst?.has(name) },
    h("summary", {}, labelOf(name)),
    h("div", { class: "options" }, repeated(field).map(choice)),
    other,
  );
}

function folders() {
  const all = ask("folders").value?.folders ?? [];
  const matching = all.filter(({ name }) => name.toLowerCase().includes(folderWords.toLowerCase()));
  const depth = (/** @type {{name: string}} */ { name }) => name.split("/").length;
  const shallow = new Set(matching.toSorted((one, other) => depth(one) - depth(other)).slice(0, SHOWN_FOLDERS));
  /** @param {{id: string, name: string}} folder */
  const choice = ({ id, name }) => {
    const isOn = state().get("folder") === id;
    const last = baseName({ name });
    // It wraps, since either end may be what tells it from another.
    return button(
      h("span", { class: "folder" }, h("small", {}, name.slice(0, -last.length)), last),
      () => refine({ folder: !isOn && id }),
      { key: id, "aria-pressed": isOn },
    );
  };
  /** @param {InputEvent & {target: HTMLInputElement}} event */
  const oninput = (event) => {
    folderWords = event.target.value;
    redraw();
  };
  return h(
    "details",
    { id: "folders" },
    h("summary", {}, "folder"),
    (all.length > FEW_FOLDERS || folderWords) &&
      h("input", { type: "search", placeholder: "Find a folder", "aria-label": "Find a folder", oninput }),
    h("div", { class: "options" }, matching.filter((each) => shallow.has(each)).map(choice)),
    matching.length > shallow.size &&
      h("small", {}, `Type to find the other ${(matching.length - shallow.size).toLocaleString()}.`),
  );
}
