// Suggestions for a field: a grid for each value, surest first. One accepts down to a line, and rejects single images.

import { changed, link, picked, refine, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { redraw } from "../core/redraw.js";
import { ask, PENDING } from "../core/server.js";
import { enlargeButton, nameOf, thumbnail } from "../parts/cards.js";
import { change, report, takeBack } from "../parts/changes.js";
import { catalogChooser, chosenCatalog } from "../parts/chooser.js";
import { button, form, heading, iconButton, message } from "../parts/controls.js";
import { clearButton, filters } from "../parts/filters.js";
import { complain } from "../parts/notices.js";
import { takesWords } from "../parts/question.js";
import { counted, labelOf } from "../parts/words.js";

/**
 * The grid that someone is working on. It stays as it is until they accept it, so nothing moves under the pointer.
 * @type {{key: string, answer: Answers["suggestions"], line: number, rejected: Map<Id, Promise<Edited>>} | undefined}
 */
let round;

export function endRound() {
  round = undefined;
}

/** @param {string} field @param {string} value @param {Id[]} ids @param {boolean} accept */
const decide = (field, value, ids, accept) => change("suggestions", { field, value, ids, accept });

/**
 * The address says what is asked. Without that, it is what was asked last, or else the field that was tagged last.
 * @param {Catalog} catalog
 */
function question({ name, tagged }) {
  const asked = state().has("field") ? state() : new URLSearchParams(localStorage.getItem(`tags ${name}`) ?? "");
  return { field: asked.get("field") ?? tagged ?? "", words: asked.get("values") ?? "" };
}

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function tags(catalog) {
  const { field, words } = question(catalog);
  const top = [
    heading(
      "Tags",
      "Suggestions for images that lack a field. Nothing is entered until you accept it.",
      catalogChooser(catalog),
    ),
    asking(catalog, field, words),
  ];
  if (!field) return { title: "Tags", content: [top, message("What shall be tagged?", advice(catalog))] };
  const parameters = [
    ["field", field],
    ...(words ? [["value", words]] : []),
    ...filters(),
    ...chosenCatalog(),
    ...picked(["scheme"]),
  ];
  const key = JSON.stringify([parameters, state().get("value"), catalog.images]);
  if (round?.key !== key) round = undefined;
  const { value: answer, failure, loading } = round ? { value: round.answer } : ask("suggestions", parameters);
  if (failure?.status === 400 && !failure.gone)
    return { title: "Tags", content: [top, message("Nothing to go by yet", failure.message, clearButton())] };
  // An earlier answer would offer again what has just been accepted.
  if (!answer || loading) throw failure ?? PENDING;
  const shown =
    answer.values.find(({ value }) => value === state().get("value")) ??
    answer.values.find(({ ids }) => ids.length) ??
    answer.values[0];
  const tabs = answer.values.map(({ value, ids }) =>
    link(
      changed({ field, values: words, value }),
      { key: value, "aria-current": value === shown.value ? "page" : undefined },
      value,
      h("span", { class: "count" }, ` ${ids.length.toLocaleString()}`),
    ),
  );
  const content = [
    top,
    h("nav", { class: "values", "aria-label": "Values" }, tabs),
    shown?.ids.length
      ? review(key, answer, shown)
      : message(
          "Nothing is waiting",
          filters().length
            ? "Nothing that passes the filters fits this value."
            : "New images that fit will appear here. So will others, given more examples.",
          clearButton(),
        ),
  ];
  const ids = shown?.ids.map(String) ?? [];
  return { title: `Tags: ${labelOf(answer.field)}`, content, images: ids, all: ids };
}

/** @param {Catalog} catalog */
const advice = (catalog) =>
  takesWords(catalog)
    ? "Name a field and its values, such as motif and floral, stripes, check. Without values, it learns from the images that have the field."
    : "Give a few images each value of a field, in their larger view, and then name that field here. To tag by words alone, run cbir scheme add best.";

/** @param {Catalog} catalog @param {string} field @param {string} words */
function asking(catalog, field, words) {
  /** @param {Record<string, string>} asked */
  const submit = (asked) => {
    localStorage.setItem(`tags ${catalog.name}`, `${new URLSearchParams(asked)}`);
    round = undefined;
    refine({ ...asked, value: null });
  };
  const names = catalog.fields.filter((name) => ![...catalog.facts, "color"].includes(name));
  const hint = takesWords(catalog) ? "floral, stripes, check" : "All that it has";
  return form(
    { class: "box asking" },
    submit,
    h(
      "label",
      {},
      "Field",
      h("input", { name: "field", type: "text", required: true, value: field, placeholder: "motif", list: "taggable" }),
    ),
    h("label", {}, "Values", h("input", { name: "values", type: "text", value: words, placeholder: hint })),
    h(
      "datalist",
      { id: "taggable" },
      names.map((value) => h("option", { value })),
    ),
    h("button", {}, "Suggest"),
  );
}

/** @param {string} key @param {Answers["suggestions"]} answer @param {Suggested} suggested */
function review(key, answer, { value, ids, confidences, sure }) {
  const { line = sure, rejected = new Map() } = round ?? {};
  const begin = () => {
    round ??= { key, answer, line, rejected };
    redraw();
    return round;
  };
  const chosen = ids.slice(0, line).filter((id) => !rejected.has(id));
  /** @param {Id} id */
  const toggle = (id) => {
    const earlier = begin().rejected.get(id);
    const refusing = earlier ? undefined : decide(answer.field, value, [id], false);
    const mark = (/** @type {Promise<Edited> | undefined} */ now) =>
      now ? rejected.set(id, now) : rejected.delete(id);
    mark(refusing);
    (earlier?.then(takeBack) ?? refusing)?.catch((/** @type {Error} */ failure) => {
      mark(earlier);
      complain(failure);
    });
  };
  const finish = () => {
    round = undefined;
    redraw();
  };
  const accept = async () => {
    const edited = await decide(answer.field, value, chosen, true);
    finish();
    report(edited, `Gave ${counted(edited.changed, "image")} the ${labelOf(answer.field)} “${value}”.`, finish);
  };
  const bar = h(
    "div",
    { class: "box deciding" },
    button(`Accept ${chosen.length.toLocaleString()} as “${value}”`, () => accept().catch(complain), {
      class: "primary",
      disabled: !chosen.length,
    }),
    round && button("Suggest again", finish),
    h(
      "small",
      {},
      `Sure of ${sure.toLocaleString()} in ${ids.length.toLocaleString()}. Tick the last one to accept, and cross out the wrong ones.`,
    ),
  );
  /** @param {number} at */
  const cell = (at) => {
    const [id, image, isRejected] = [ids[at], record(ids[at]), rejected.has(ids[at])];
    const moveLine = () => Object.assign(begin(), { line: at + 1 === line ? at : at + 1 });
    return h(
      "div",
      {
        class: `card suggested ${isRejected ? "unliked" : at < line ? "chosen" : ""} ${at + 1 === line ? "last" : ""}`,
        "data-id": id,
      },
      thumbnail(image),
      h(
        "div",
        { class: "line" },
        nameOf(image),
        h("small", { title: "Confidence" }, `${Math.floor(100 * confidences[at])}%`),
      ),
      h(
        "div",
        { class: "row actions" },
        iconButton("tick", "Down to here", moveLine, { id: `line-${id}`, "aria-pressed": at < line && !isRejected }),
        iconButton("close", "Reject", () => toggle(id), { id: `reject-${id}`, "aria-pressed": isRejected }),
        image && enlargeButton(image),
      ),
    );
  };
  return [bar, grid("suggestions", ids.map(String), cell)];
}
