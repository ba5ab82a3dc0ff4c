// Checks a delivery file by file. The server keeps the latest one, so it outlasts the tab and a restart.

import { picked } from "../core/address.js";
import { redraw } from "../core/redraw.js";
import { Failure, request, server } from "../core/server.js";
import { announce, complain } from "./notices.js";
import { send } from "./uploads.js";
import { standingOf } from "./words.js";

const MOST_FILES = 5000;
const AT_ONCE = 2;
const SAVING_MILLISECONDS = 3000;
/** @type {Delivery | null | undefined} Undefined until the server has said whether it has one. */
let delivery;
/** @typedef {{isStopped?: boolean, isDone?: boolean, failure?: Failure}} Run */
/** @type {Run | undefined} */
let run;
/** @type {Promise<unknown> | undefined} */
let loading;
/** @type {Promise<unknown>} */
let saving = Promise.resolve();
let savedAt = 0;

export function currentDelivery() {
  if (server.catalog?.shared) return null;
  loading ??= request("delivery").then(
    (kept) => {
      delivery ??= kept.delivery;
      redraw();
    },
    () => setTimeout(() => (loading = undefined), SAVING_MILLISECONDS),
  );
  return delivery;
}

/** Give the server the delivery as it stands. Each saving waits for the last, so that none overtakes another. */
export function save() {
  savedAt = Date.now();
  const kept = () => JSON.stringify(delivery, (key, value) => (key === "file" ? undefined : value));
  saving = saving.then(() => request("delivery", [], { method: "PUT", body: kept() })).catch(complain);
  return saving;
}

/**
 * Whether it has taken them. Like `cbir match`, it passes over hidden files and those of other kinds.
 * @param {Named[]} files
 */
export function startDelivery(files) {
  const suffixes = server.catalog?.suffixes ?? [];
  const isImage = (/** @type {Named} */ { name }) =>
    !/(^|\/)(\.|__MACOSX\/)/.test(name) && suffixes.includes(name.split(".").at(-1)?.toLowerCase() ?? "");
  const images = files.filter(isImage);
  if (!images.length || images.length > MOST_FILES) {
    announce(
      images.length
        ? `A delivery may have ${MOST_FILES.toLocaleString()} images here. For more, use cbir match.`
        : "There is no image among those files.",
    );
    return false;
  }
  images.sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
  const ignored = files.filter((each) => !isImage(each)).map(({ name }) => name);
  delivery = { files: images.map((each, number) => ({ ...each, number })), ignored };
  stop();
  return true;
}

function stop() {
  if (run) run.isStopped = true;
  run = undefined;
  redraw();
}

export function checkAgain() {
  for (const each of delivery?.files ?? []) each.asked = undefined;
  stop();
}

export const resume = stop;

/** What a verdict holds for: the pictures that the catalog has, and the scheme. No filter hides what we hold. */
export const occasion = () => JSON.stringify([server.catalog?.pictures, picked(["scheme"])]);

/**
 * Go on with the check, and check again whatever was judged before the catalog's pictures changed.
 * Returns what has held it up, if anything has.
 * @param {Delivery} checked
 */
export function keepChecking(checked) {
  if (run && !run.isDone) return run.failure;
  const [asked, parameters] = [occasion(), picked(["scheme"])];
  const waiting = checked.files.filter((each) => each.asked !== asked);
  if (!waiting.length) return;
  /** @type {Run} */
  const mine = {};
  const work = async () => {
    for (let each = waiting.shift(); each && !mine.isStopped && !mine.failure; each = waiting.shift()) {
      const verdict = await verdictOn(each, parameters).catch((failure) => void Object.assign(mine, { failure }));
      if (verdict && !mine.isStopped) Object.assign(each, { verdict, asked });
      // The last verdict is shown only once it is kept.
      if (checked.files.every((file) => file.asked === asked)) await save();
      else if (Date.now() - savedAt > SAVING_MILLISECONDS) save();
      redraw();
    }
  };
  run = mine;
  Promise.all(Array.from({ length: AT_ONCE }, work)).then(() => {
    mine.isDone = !mine.failure;
    redraw();
  });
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
  /** @type {Verdict} */
  const lost = each.verdict
    ? { ...each.verdict, isOld: each.verdict.level !== "unreadable" }
    : { level: "unreadable", problem: "The page has been reloaded, and no longer has this file. Drop it again." };
  if (!each.image) return lost;
  try {
    const { held, problem, note, ...found } = await request("match", [["upload", each.image.upload], ...parameters]);
    return problem ? { level: "unreadable", problem } : { level: standingOf(found) ?? "new", held: held?.id, note };
  } catch (failure) {
    if (failure instanceof Failure && failure.gone?.parameter === "upload" && !each.file) return lost;
    throw failure;
  }
}
