// Groups of files that match, each with its best first; and designs with their colourways.

import { changed, link, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { ask, PENDING } from "../core/server.js";
import { badge, enlargeButton, nameOf, thumbnail } from "../parts/cards.js";
import { catalogChooser, chosenCatalog } from "../parts/chooser.js";
import { button, copy, heading, iconButton, message, place } from "../parts/controls.js";
import { filters, nothing } from "../parts/filters.js";
import { starButton } from "../parts/shortlists.js";
import { baseName, counted, dateAndTime, fileSize, STANDINGS } from "../parts/words.js";
import { explain } from "./failure.js";

const KINDS = {
  copy: {
    tab: "Copies",
    noun: "group",
    none: "No two images are copies of each other.",
    note: "each with its best file first. Nothing here deletes a file.",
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
  const top = (/** @type {string} */ text) =>
    heading(
      "Duplicates",
      text,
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
        failure
          ? explain(failure)
          : message(
              "Comparing the images",
              progress?.total &&
                `${progress.label}: ${progress.done.toLocaleString()} of ${progress.total.toLocaleString()}`,
              bar,
            ),
      ],
    };
  }
  const isBeyondVersions = (/** @type {Duplicate} */ { match }) => match === "design" || match === "colorway";
  const groups = value.groups.filter((group) => level !== "colorway" || group.some(isBeyondVersions));
  // Wide enough for all but the largest groups, which scroll sideways.
  const usual = groups.map(({ length }) => length).sort((one, other) => one - other)[Math.floor(0.8 * groups.length)];
  const content = [
    top(`${counted(groups.length, noun)}, ${note}`),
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
    images: groups.flat().map(({ id }) => `${id}`),
    compare: (id) => compare(groups, id),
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
    h(
      "div",
      { class: "title" },
      h("h2", {}, title[0]),
      h("small", {}, title[1]),
      button("Copy paths", copyAll, { class: "plain" }),
    ),
    h(
      "div",
      { class: "members" },
      group.slice(0, SHOWN_MEMBERS).map((each) => member(each, level)),
      rest.length > 0 &&
        h("div", { class: "card rest" }, `${rest.length.toLocaleString()} more`, enlargeButton(rest[0])),
    ),
  );
}

/** @param {Duplicate} file @param {Level} level */
function member(file, level) {
  const trouble = file.same_file_as ? "One file with another here" : !file.reachable && "Cannot be reached now";
  const fate = file.replaced_by ? "Can go" : file.reason ? `Stays: ${file.reason}` : "Stays";
  const standing = file.match ? badge(file.match) : level !== "colorway" && h("span", { class: "badge best" }, "best");
  return h(
    "div",
    { class: "card whole", key: file.id, "data-id": file.id },
    thumbnail(file, standing, trouble && h("span", { class: "badge trouble" }, trouble)),
    h("div", { class: "row" }, nameOf(file), starButton(file), enlargeButton(file)),
    h(
      "small",
      { class: "line", title: `${file.bytes.toLocaleString()} bytes` },
      `${file.width} × ${file.height} · ${fileSize(file.bytes)}`,
    ),
    h("small", { class: "line" }, dateAndTime(file.modified)),
    h("small", { class: "line" }, h("span", { class: "name", title: fate }, fate)),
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
 * @param {Duplicate[][]} groups @param {string} id
 * @returns {Comparison}
 */
function compare(groups, id) {
  const group = groups.find((each) => each.some((file) => `${file.id}` === id));
  const file = group?.find((each) => `${each.id}` === id);
  if (!group || !file) return {};
  if (!file.match) return { image: file, caption: "The first of its group" };
  const [best] = group;
  return {
    image: file,
    other: { image: best, caption: `${baseName(best)}, ${best.width} × ${best.height}` },
    caption: [badge(file.match), STANDINGS[file.match].help],
  };
}
