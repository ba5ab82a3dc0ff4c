// Downloading a sheet of pictures, with the captions that were ticked.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { download } from "../core/server.js";
import { button } from "./controls.js";
import { complain, warn } from "./notices.js";
import { labelOf } from "./words.js";

const MOST_ON_SHEET = 2000;
/** The fields that the sheet shows. It goes to a client, so at first there are none. */
const captions = new Set();
let isMaking = false;

/** @param {string} title @param {string[]} ids @param {string[]} offered the fields that may be captions */
export function sheetControls(title, ids, offered) {
  /** @param {string} name */
  const tick = (name) => {
    const onchange = () => {
      if (!captions.delete(name)) captions.add(name);
      redraw();
    };
    return h(
      "label",
      { key: name },
      h("input", { type: "checkbox", checked: captions.has(name), onchange }),
      labelOf(name),
    );
  };
  const save = async () => {
    if (isMaking) return;
    isMaking = true;
    redraw();
    const shown = offered.filter((name) => captions.has(name)).map((name) => ["show", name]);
    await download("sheet", [["title", title], ...shown], `${title}.html`, { ids }).then(
      (notice) => notice && warn(notice),
      complain,
    );
    isMaking = false;
    redraw();
  };
  const saving =
    ids.length > MOST_ON_SHEET
      ? h("small", {}, `A sheet takes at most ${MOST_ON_SHEET.toLocaleString()} images.`)
      : button(isMaking ? "Making the sheet…" : "Download the sheet", save, {
          class: "primary",
          "aria-disabled": isMaking,
        });
  return [
    saving,
    h("small", {}, offered.length ? "Numbered pictures, captioned with" : "Numbered pictures"),
    offered.map(tick),
  ];
}

/** @param {Catalog} catalog @param {string[]} names */
export const captionFields = ({ facts, fields }, names = fields) => [
  ...fields.filter((name) => name === "name"),
  ...names.filter((name) => ![...facts, "board", "stack"].includes(name)),
];
