// An image's fields. Those that are not facts of the file can be edited, and are saved as each is left.

import { h } from "../core/dom.js";
import { write } from "../core/server.js";
import { form } from "./controls.js";
import { announce, complain } from "./notices.js";
import { dateAndTime, fileSize, labelOf } from "./words.js";

const BETWEEN = "; ";

/** @param {Id} id @param {object} edit */
const patch = (id, edit) => write(`images/${id}`, [], { method: "PATCH", body: JSON.stringify(edit) });

/**
 * A list is edited by what it gains and loses, so that a keyword which the file has can be taken out too.
 * @param {string} name @param {FieldValue} before @param {FieldValue} after
 */
function editOf(name, before, after) {
  if (!Array.isArray(before) || !Array.isArray(after)) return { set: { [name]: after } };
  const changes = {
    remove: before.filter((each) => !after.includes(each)),
    add: after.filter((each) => !before.includes(each)),
  };
  return Object.fromEntries(
    Object.entries(changes).flatMap(([verb, texts]) => (texts.length ? [[verb, { [name]: texts }]] : [])),
  );
}

/** @param {Id} id @param {string} name @param {FieldValue} before @param {string} text */
function save(id, name, before, text) {
  const after = Array.isArray(before)
    ? text
        .split(";")
        .map((each) => each.trim())
        .filter(Boolean)
    : text;
  const undo = () => patch(id, editOf(name, after, before)).catch(complain);
  return patch(id, editOf(name, before, after)).then(() => announce(`Saved ${labelOf(name)}.`, undo));
}

/** @param {Catalog} catalog @param {Entry & {fields: Fields}} image */
export function fieldsOf(catalog, { id, width, height, fields }) {
  const own = Object.entries(fields).filter(([name]) => !catalog.facts.includes(name));
  /** @param {[string, FieldValue]} field */
  const editable = ([name, value]) => {
    const text = [value].flat().join(BETWEEN);
    /** @param {HTMLInputElement} input */
    const commit = (input) =>
      save(id, name, value, input.value).catch((failure) => {
        input.value = text;
        complain(failure);
      });
    return h(
      "label",
      { key: name },
      h("span", {}, labelOf(name)),
      h("input", { type: "text", value: text, onchange: (event) => commit(event.target) }),
    );
  };
  /** @param {Record<string, string>} values @param {HTMLFormElement} element */
  const add = ({ field, text }, element) =>
    save(id, field, fields[field] ?? "", text).then(() => element.reset(), complain);
  const unused = catalog.fields.filter((name) => !catalog.facts.includes(name) && !(name in fields));
  const facts = {
    folder: fields.folder,
    pixels: width && `${width} × ${height}`,
    file: [`${fields.format ?? ""}`.toUpperCase(), fields.bytes && fileSize(Number(fields.bytes))]
      .filter(Boolean)
      .join(", "),
    added: dateAndTime(`${fields.added ?? ""}`),
  };
  return h(
    "div",
    { class: "fields", key: id },
    Object.entries(facts).map(([name, value]) => value && h("div", {}, h("span", {}, name), h("span", {}, `${value}`))),
    own.map(editable),
    form(
      {},
      add,
      h("input", {
        name: "field",
        type: "text",
        required: true,
        list: "field-names",
        placeholder: "Field",
        "aria-label": "New field",
      }),
      h("input", { name: "text", type: "text", required: true, placeholder: "Value", "aria-label": "Its value" }),
      h("button", {}, "Add"),
    ),
    h(
      "datalist",
      { id: "field-names" },
      unused.map((value) => h("option", { value })),
    ),
  );
}
