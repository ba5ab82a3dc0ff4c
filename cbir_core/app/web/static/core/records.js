// Images by id, for lists that hold only ids. Those that one draw asks for are fetched together.

import { redraw } from "./redraw.js";
import { request, server } from "./server.js";

const KEPT = 5000;
const MOST_AT_ONCE = 300;
const RETRY_MILLISECONDS = 2000;
/** @type {Map<string, {entry: Entry | null, generation?: string}>} */
const known = new Map();
/** @type {Set<string>} */
const wanted = new Set();
let isLoading = false;

/**
 * Undefined until it has come, and null if the catalog no longer has it.
 * @param {Id} id
 */
export function record(id) {
  const held = known.get(`${id}`);
  if (held?.generation !== server.catalog?.generation) wanted.add(`${id}`);
  return held?.entry;
}

/** After a draw. Only one request is out at a time, so what is scrolled past quickly is never fetched. */
export async function fetchRecords() {
  const [ids, generation] = [[...wanted].slice(0, MOST_AT_ONCE), server.catalog?.generation];
  wanted.clear();
  if (isLoading || !ids.length) return;
  isLoading = true;
  try {
    const { images } = await request(
      "images",
      ids.map((id) => ["id", id]),
    );
    const found = new Map(images.map((entry) => [`${entry.id}`, entry]));
    for (const id of ids) {
      known.delete(id);
      known.set(id, { entry: found.get(id) ?? null, generation });
    }
    for (const id of known.keys()) {
      if (known.size <= KEPT) break;
      known.delete(id);
    }
  } catch {
    await new Promise((resume) => setTimeout(resume, RETRY_MILLISECONDS));
  }
  isLoading = false;
  redraw();
}
