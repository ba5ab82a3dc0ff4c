// Groups of files that match, each with its best first; and designs with their colourways.

import { changed, link, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { ask, PENDING } from "../core/server.js";
import { badge, enlargeButton, nameOf, thumbnail } from "../parts/cards.js";
import { catalogChooser, chosenCatalog } from "../parts/chooser.js";
import { button, copy, heading, iconButton, message, place, progressWords } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { starButton } from "../parts/shortlists.js";
import { baseName, counted, dateAndTime, fileSize, labelOf, STANDINGS, textOf } from "../parts/words.js";
import { explain } from "./failure.js";
import { fateOf, keepButton, settled, stackButton, trashButton } from "./tidying.js";

const KINDS = {
  copy: {
    tab: "Copies",
    noun: "group",
    none: "No two images are copies of each other.",
    note: "each with its best file first. A file goes only if one that is kept has all of it.",
  },
  same: {
    tab: "Versions",
    noun: "group",
    none: "No two images show the same thing.",
    note: "with cropped, mirrored and marked versions too. A version is no reason to delete.",
  },
  colorway: {
    tab: "Colourways",
    noun: "design",
    none: "No design was found in more than one colourway.",
    note: "each with its colourways.",
  },
};
const MEMBER_WIDTH = 200;
const SHOWN_MEMBERS = 12;

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function duplicates(catalog) {
  const level =
    /** @type {(keyof typeof KINDS)[]} */ (Object.keys(KINDS)).find((each) => each === state().get("match")) ?? "copy";
  const { noun, none, note } = KINDS[level];
  const tabs = Object.entries(KINDS).map(([match, { tab }]) =>
    link(changed({ match, open: null }), { "aria-current": match === level ? "page" : undefined }, tab),
  );
  const top = (/** @type {string} */ text, /** @type {Child} */ action = null) =>
    heading(
      "Duplicates",
      text,
      action,
      catalogChooser(catalog),
      h("nav", { class: "tabs", "aria-label": "Kinds of match" }, tabs),
    );
  const { value, failure, progress } = ask("duplicates", [
    ...filters(),
    ...chosenCatalog(),
    ["match", level],
    ["wait", "1"],
  ]);
  if (!value) {
    if (failure?.gone || !(failure || progress)) throw failure ?? PENDING;
    const bar = h("progress", { max: progress?.total || 1, value: progress?.done });
    // The tabs stay, since one kind of match may fail where the others work.
    return {
      title: "Duplicates",
      isInterim: true,
      content: [
        top(""),
        failure ? explain(failure) : message("Comparing the images", progress && progressWords(progress), bar),
      ],
    };
  }
  const isBeyondVersions = (/** @type {Duplicate} */ { match }) => match === "design" || match === "colorway";
  const found = value.groups.filter((group) => level !== "colorway" || group.some(isBeyondVersions));
  const groups = found.map((group) => settled(group) ?? group.map((file) => ({ ...file, replaced_by: null })));
  const ids = groups.flat().map(({ id }) => `${id}`);
  // Wide enough for all but the largest groups, which scroll sideways.
  const usual = groups.map(({ length }) => length).sort((one, other) => one - other)[Math.floor(0.8 * groups.length)];
  const content = [
    top(
      `${counted(groups.length, noun)}, ${note}`,
      level === "copy" && trashButton(groups, (files) => `Move ${files} to the trash`, { class: "primary" }),
    ),
    groups.length
      ? grid(
          "duplicates",
          groups.map(([{ id }]) => `${id}`),
          (at) => panel(groups[at], level),
          { "--cell": `${usual * MEMBER_WIDTH}px` },
        )
      : nothing("None found", none),
  ];
  return {
    title: "Duplicates",
    content,
    images: ids,
    all: ids,
    compare: (id) => compare(groups, id, level),
  };
}

/** @param {Duplicate[]} group @param {Level} level */
function panel(group, level) {
  const colorways = 1 + group.filter(({ match }) => match === "colorway").length;
  const title =
    colorways > 1
      ? [baseName(group[0]), counted(colorways, "colourway")]
      : [baseName(group[0]), counted(group.length, "file")];
  const copyAll = () => copy(group.map(({ path }) => path).join("\n"), counted(group.length, "path"));
  const rest = group.slice(SHOWN_MEMBERS);
  return h(
    "section",
    { class: "box" },
    h("div", { class: "title" }, h("h2", {}, title[0]), h("small", {}, title[1])),
    h(
      "div",
      { class: "tools deeds" },
      level === "copy" ? trashButton([group], (files) => `Trash ${files}`, { class: "plain" }) : stackButton(group),
      button("Copy paths", copyAll, { class: "plain" }),
    ),
    h(
      "div",
      { class: "members" },
      group.slice(0, SHOWN_MEMBERS).map((each) => member(each, group, level)),
      rest.length > 0 &&
        h("div", { class: "card rest" }, `${rest.length.toLocaleString()} more`, enlargeButton(rest[0])),
    ),
  );
}

/** @param {Duplicate} file @param {Duplicate[]} group @param {Level} level */
function member(file, group, level) {
  const trouble = file.same_file_as ? "One file with another here" : !file.reachable && "Cannot be reached now";
  const entered = Object.entries(file.fields)
    .sort(([, one], [, other]) => Number(Array.isArray(one)) - Number(Array.isArray(other))) // a code before lists
    .map(([name, value]) => `${labelOf(name)} ${textOf(value)}`)
    .join(", ");
  const standing = file.match ? badge(file.match) : level !== "colorway" && h("span", { class: "badge best" }, "best");
  return h(
    "div",
    { class: "card whole", key: file.id, "data-id": file.id },
    thumbnail(file, standing, trouble && h("span", { class: "badge trouble" }, trouble)),
    h("div", { class: "row long" }, nameOf(file)),
    h(
      "div",
      { class: "row actions" },
      h("span", {}, level === "copy" && keepButton(file, group)),
      h("span", { class: "row" }, starButton(file), enlargeButton(file)),
    ),
    level === "copy" &&
      h("small", { class: `fate ${file.replaced_by ? "" : "kept"}`, title: fateOf(file, group) }, fateOf(file, group)),
    h("small", { class: "line entered" }, h("span", { class: "name", title: entered }, entered)),
    h(
      "small",
      { class: "line", title: `${file.bytes.toLocaleString()} bytes` },
      `${file.width} × ${file.height} · ${fileSize(file.bytes)}`,
    ),
    h("small", { class: "line" }, dateAndTime(file.modified)),
    h("small", { class: "line" }, h("span", { class: "name", title: file.root }, `in ${file.root_name}`)),
    h(
      "small",
      { class: "row" },
      place(file.path),
      iconButton("copy", "Copy path", () => copy(file.path, "the path")),
    ),
  );
}

/**
 * @param {Duplicate[][]} groups @param {string} id @param {Level} level
 * @returns {Comparison}
 */
function compare(groups, id, level) {
  const group = groups.find((each) => each.some((file) => `${file.id}` === id));
  const file = group?.find((each) => `${each.id}` === id);
  if (!group || !file) return {};
  const other = group.find((each) => each.path === file.replaced_by) ?? group.find((each) => each !== file) ?? file;
  const size = (/** @type {Duplicate} */ { width, height, bytes }) => `${width} × ${height}, ${fileSize(bytes)}`;
  const words =
    level === "copy" ? fateOf(file, group) : file.match ? STANDINGS[file.match].help : "The first of its group";
  return {
    image: file,
    other: { image: other, caption: `${baseName(other)}, ${size(other)}` },
    caption: [file.match && badge(file.match), `${size(file)}. ${words}`],
    buttons: level === "copy" && keepButton(file, group, "viewed"),
  };
}
