// An image's fields. Those that are not facts of the file can be edited, and are saved as each is left.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { change, giving, mayChange, report, valuesOf } from "./changes.js";
import { button, fieldNames, form } from "./controls.js";
import { complain } from "./notices.js";
import { dateAndTime, fileSize, labelOf, textOf } from "./words.js";

/** @type {Map<string, string>} By image and field, what was typed and could not be saved. */
export const drafts = new Map();

/**
 * What goes is removed by its value, so that a title or a keyword which the file has can be taken out too.
 * @param {string} name @param {FieldValue} before @param {string} text
 * @returns {Edit}
 */
function editOf(name, before, text) {
  if (!Array.isArray(before)) return text.trim() ? { set: { [name]: text } } : { remove: { [name]: `${before}` } };
  const after = valuesOf(text);
  const changes = {
    remove: before.filter((each) => !after.includes(each)),
    add: after.filter((each) => !before.includes(each)),
  };
  return Object.fromEntries(
    Object.entries(changes).flatMap(([verb, texts]) => (texts.length ? [[verb, { [name]: texts }]] : [])),
  );
}

/** @param {Id} id @param {string} name @param {Edit} edit */
async function save(id, name, edit) {
  const edited = await change("images", { ids: [id], ...edit });
  report(edited, edited.changed ? `Saved ${labelOf(name)}.` : "Nothing was changed.");
}

/** @param {Id} id @param {string} name @param {FieldValue} value */
function editable(id, name, value) {
  const key = `${id} ${name}`;
  /** @param {string} text */
  const commit = (text) =>
    save(id, name, editOf(name, value, text))
      .then(
        () => drafts.delete(key),
        (failure) => {
          drafts.set(key, text);
          complain(failure);
        },
      )
      .then(redraw);
  const draft = drafts.get(key);
  const discard = () => drafts.delete(key) && redraw();
  const input = { type: "text", value: draft ?? textOf(value), "aria-invalid": draft !== undefined };
  return [
    h(
      "label",
      { key: name },
      h("span", {}, labelOf(name)),
      h("input", { ...input, onchange: (event) => commit(event.target.value) }),
    ),
    draft !== undefined &&
      h(
        "p",
        { class: "tools failed" },
        "Not saved.",
        button("Save again", () => commit(draft), { class: "plain" }),
        button("Discard", discard, { class: "plain" }),
      ),
  ];
}

/** @param {Catalog} catalog @param {Id} id */
function newField(catalog, id) {
  /** @param {Record<string, string>} values @param {HTMLFormElement} element */
  const add = ({ field, text }, element) =>
    save(id, field, giving(catalog, field, text)).then(() => element.reset(), complain);
  const name = { name: "field", type: "text", required: true, list: "field-names", placeholder: "Field" };
  return [
    form(
      {},
      add,
      h("input", { ...name, "aria-label": "New field" }),
      h("input", { name: "text", type: "text", required: true, placeholder: "Value", "aria-label": "Its value" }),
      h("button", {}, "Add"),
    ),
    fieldNames("field-names", catalog),
  ];
}

/** @param {Catalog} catalog @param {Entry & {fields: Fields}} image */
export function fieldsOf(catalog, { id, width, height, fields }) {
  const own = Object.entries(fields).filter(([name]) => !catalog.facts.includes(name));
  const facts = {
    folder: fields.folder,
    pixels: width && `${width} × ${height}`,
    file: [`${fields.format ?? ""}`.toUpperCase(), fields.bytes && fileSize(Number(fields.bytes))]
      .filter(Boolean)
      .join(", "),
    added: dateAndTime(`${fields.added ?? ""}`),
  };
  /** @param {[string, FieldValue]} field */
  const fixed = ([name, value]) => value && h("div", {}, h("span", {}, labelOf(name)), h("span", {}, textOf(value)));
  return h(
    "div",
    { class: "fields", key: id },
    Object.entries(facts).map(fixed),
    mayChange() ? [own.map(([name, value]) => editable(id, name, value)), newField(catalog, id)] : own.map(fixed),
  );
}
