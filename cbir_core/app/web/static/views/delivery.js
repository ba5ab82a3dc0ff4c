// A delivery's files, each beside the image that we hold.

import { changed, link, state } from "../core/address.js";
import { h } from "../core/dom.js";
import { grid } from "../core/grid.js";
import { record } from "../core/records.js";
import { download, PENDING } from "../core/server.js";
import { badge, catalogLine, nameOf, thumbnail } from "../parts/cards.js";
import { button, copy, heading, message, place } from "../parts/controls.js";
import { checkAgain, currentDelivery, keepChecking, occasion, resume, save } from "../parts/delivery.js";
import { choose } from "../parts/files.js";
import { filters } from "../parts/filters.js";
import { complain } from "../parts/notices.js";
import { picture } from "../parts/pictures.js";
import { currentScheme, searchWith } from "../parts/question.js";
import { counted, STANDINGS } from "../parts/words.js";

/** @type {Record<string, string>} */
const NAMES = {
  new: "new",
  ...Object.fromEntries(Object.entries(STANDINGS).map(([level, { name }]) => [level, name])),
  unreadable: "not read",
};

/**
 * @param {Catalog} catalog
 * @returns {View}
 */
export function delivery(catalog) {
  const checked = currentDelivery();
  if (checked === undefined) throw PENDING;
  if (!checked)
    return {
      title: "Delivery",
      content: [
        message(
          "No delivery yet",
          "Drop several files or a folder anywhere, to see which of them we have.",
          button("Choose a folder", choose("folder")),
        ),
      ],
    };
  const [failure, { files, ignored }, wanted] = [keepChecking(checked), checked, state().get("match")];
  if (failure?.gone && failure.gone.parameter !== "upload") throw failure;
  const now = occasion();
  const at = (/** @type {string | null} */ level) => files.filter(({ verdict }) => !level || verdict?.level === level);
  const [done, shown] = [files.filter(({ asked }) => asked === now).length, at(wanted)];
  const old = files.filter(({ verdict }) => verdict?.isOld).length;
  const [held, unsure] = [
    ["identical", "copy", "same"],
    ["design", "likely"],
  ].map((levels) => levels.flatMap(at).length);
  const perhaps = unsure ? `, and perhaps ${unsure.toLocaleString()} more` : "";
  const summary = [
    done < files.length
      ? `Checked ${done.toLocaleString()} of ${counted(files.length, "file")}.`
      : `We have ${held.toLocaleString()} of these ${counted(files.length, "file")}${perhaps}.`,
    !catalog.judges.some((name) => currentScheme(catalog).can.includes(name)) &&
      "This scheme cannot confirm, so a cropped or altered version is called new.",
    filters().length && "The filters do not count here.",
    ignored.length && `Passed over ${counted(ignored.length, "other file")}.`,
    old && `The catalog has changed since ${old.toLocaleString()} of them were checked. Drop them again to be sure.`,
  ];
  /** @param {string | null} level */
  const tab = (level) =>
    (!level || level === wanted || at(level).length > 0) &&
    link(
      changed({ match: level }),
      { key: level ?? "", "aria-current": level === wanted ? "page" : undefined },
      level ? NAMES[level] : "all",
      h("span", { class: "count" }, ` ${at(level).length.toLocaleString()}`),
    );
  const copyNames = () => copy(shown.map(({ name }) => name).join("\n"), counted(shown.length, "name"));
  const content = [
    heading(
      "Delivery",
      summary.filter(Boolean).join(" "),
      button("Copy these names", copyNames),
      button("Check again", checkAgain),
      ["csv", "html"].map((kind) =>
        button(`Download ${kind.toUpperCase()}`, () =>
          save()
            .then(() => download(`delivery.${kind}`, [], `Delivery.${kind}`))
            .catch(complain),
        ),
      ),
    ),
    ignored.length > 0 &&
      h(
        "details",
        { class: "passed" },
        h("summary", {}, "The files that were passed over"),
        h("p", { class: "note" }, ignored.join("\n")),
      ),
    h("nav", { class: "tabs", "aria-label": "Verdicts" }, [null, ...Object.keys(NAMES)].map(tab)),
    h("progress", { class: done < files.length ? "checking" : "checking done", max: files.length, value: done }),
    failure && h("div", { role: "alert" }, message("The check has stopped", failure.message, button("Go on", resume))),
    grid(
      "delivered",
      shown.map(({ number }) => `${number}`),
      (at) => pair(shown[at]),
    ),
  ];
  return { title: "Delivery", content };
}

/** @param {Delivered} delivered */
function pair({ name, image, verdict }) {
  const { level, held, problem, note } = verdict ?? {};
  const ours = held === undefined ? undefined : record(held);
  const theirs = image
    ? link(
        searchWith({ upload: image.upload }),
        { class: "picture", "aria-label": `Search with ${name}` },
        picture(image),
      )
    : thumbnail(null);
  const standing = !level
    ? h("small", {}, "Waiting…")
    : level === "new" || level === "unreadable"
      ? h("span", { class: `badge ${level}` }, NAMES[level])
      : badge(level);
  const remark =
    problem ??
    (level === "new"
      ? "Nothing like it was confirmed. Click it for look-alikes."
      : ours === null && "Its match has left the catalog.");
  return h(
    "section",
    { class: "box pair", "data-name": name, "data-level": level },
    h("div", { class: "title" }, place(name), standing),
    h("div", { class: "card whole" }, theirs, noted(note), catalogLine(null)),
    ours
      ? h("div", { class: "card whole" }, thumbnail(ours), h("div", { class: "line" }, nameOf(ours)), catalogLine(ours))
      : h("small", { class: "remark" }, h("span", {}, remark)),
  );
}

/** @param {string | null} [note] */
function noted(note) {
  const text = note ? note[0].toUpperCase() + note.slice(1) : "Delivered";
  return h("small", { class: "line" }, h("span", { class: "name", title: text }, text));
}
