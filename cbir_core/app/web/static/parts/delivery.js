// Checks a delivery file by file. The latest one lasts as long as the tab, through reloads too.

import { FILTERS, picked } from "../core/address.js";
import { redraw } from "../core/redraw.js";
import { Failure, request, server } from "../core/server.js";
import { announce } from "./notices.js";
import { send } from "./uploads.js";
import { standingOf } from "./words.js";

const MOST_FILES = 5000;
const AT_ONCE = 2;
/** @type {Delivery | null} */
let delivery = JSON.parse(sessionStorage.getItem("delivery") ?? "null");
/** @typedef {{isStopped?: boolean, failure?: Failure}} Run */
/** @type {Run | undefined} */
let run;

export const currentDelivery = () => delivery;

/**
 * Whether it has taken them. Like `cbir match`, it passes over hidden files and those of other kinds.
 * @param {Named[]} files
 */
export function startDelivery(files) {
  const suffixes = server.catalog?.suffixes ?? [];
  const images = files.filter(
    ({ name }) => !/(^|\/)(\.|__MACOSX\/)/.test(name) && suffixes.includes(name.split(".").at(-1)?.toLowerCase() ?? ""),
  );
  if (!images.length || images.length > MOST_FILES) {
    announce(
      images.length
        ? `A delivery may have ${MOST_FILES.toLocaleString()} images here. For more, use cbir match.`
        : "There is no image among those files.",
    );
    return false;
  }
  images.sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
  delivery = { files: images.map((each, number) => ({ ...each, number })), ignored: files.length - images.length };
  stop();
  return true;
}

function stop() {
  if (run) run.isStopped = true;
  run = undefined;
  redraw();
}

export function checkAgain() {
  if (delivery) delivery.asked = undefined;
  stop();
}

export const resume = stop;

/**
 * Go on with the check, or begin anew if the filters have changed. Returns what has held it up, if anything has.
 * @param {Delivery} checked
 */
export function keepChecking(checked) {
  const parameters = picked([...FILTERS, "scheme"]);
  if (checked.asked !== JSON.stringify(parameters)) {
    stop();
    checked.asked = JSON.stringify(parameters);
    for (const each of checked.files) each.verdict = undefined;
  }
  if (run) return run.failure;
  /** @type {Run} */
  const mine = {};
  const waiting = checked.files.filter((each) => !each.verdict);
  const work = async () => {
    for (let each = waiting.shift(); each && !mine.isStopped && !mine.failure; each = waiting.shift()) {
      const verdict = await verdictOn(each, parameters).catch((failure) => void Object.assign(mine, { failure }));
      if (!mine.isStopped) each.verdict = verdict;
      redraw();
    }
  };
  run = mine;
  for (let worker = 0; worker < AT_ONCE; worker++) work();
}

/**
 * It throws only for trouble that is not this file's own.
 * @param {Delivered} each @param {Pairs} parameters
 * @returns {Promise<Verdict>}
 */
async function verdictOn(each, parameters) {
  try {
    if (each.file) each.image = await send(each.file);
  } catch (failure) {
    if (failure instanceof Failure && [400, 413].includes(failure.status))
      return { level: "unreadable", problem: failure.message };
    throw failure;
  }
  const lost = {
    level: /** @type {const} */ ("unreadable"),
    problem: "The page has been reloaded, and no longer has this file. Drop it again.",
  };
  if (!each.image) return lost;
  try {
    const { held, problem, note, ...found } = await request("match", [["upload", each.image.upload], ...parameters]);
    return problem ? { level: "unreadable", problem } : { level: standingOf(found) ?? "new", held: held?.id, note };
  } catch (failure) {
    if (failure instanceof Failure && failure.gone?.parameter === "upload" && !each.file) return lost;
    throw failure;
  }
}

addEventListener("pagehide", () => {
  const kept = delivery && { ...delivery, files: delivery.files.map((each) => ({ ...each, file: undefined })) };
  sessionStorage.setItem("delivery", JSON.stringify(kept));
});
