// The query picture, and the rectangle that can be drawn on it.

import { api } from "./api.js";
import { $, element } from "./dom.js";
import { refine, state } from "./state.js";

const SMALLEST_SHARE = 0.03;
/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
/** @type {{path: string | null} & Partial<ReturnType<typeof framed>>} */
let shown = { path: null };

/**
 * Where the API describes the query image, if there is one.
 * @returns {`${"uploads" | "images"}/${string}` | null}
 */
export function queryPath() {
  const [upload, image] = [state().get("upload"), state().get("image")];
  if (upload) return `uploads/${encodeURIComponent(upload)}`;
  return image ? `images/${encodeURIComponent(image)}` : null;
}

export async function showQuery() {
  const path = queryPath();
  if (path !== shown.path) {
    const image = path && (await api(path).catch(() => null));
    if (path !== queryPath()) return;
    shown = path && image ? { path, ...framed(path, image) } : { path: null };
    $("#query").replaceChildren(...(shown.parts ?? []));
  }
  shown.draw?.(currentRegion());
}

const currentRegion = () => state().get("region")?.split(",").map(Number);

/** @param {string} path @param {{width: number, height: number}} size */
function framed(path, { width, height }) {
  const size = [width, height];
  const box = element("i");
  const picture = element("img", { src: `api/${path}/preview`, alt: "The query", draggable: "false" });
  const label = "Query. Arrow keys move a region, with Shift they resize it, and Escape clears it.";
  const frame = element("div", { class: "frame", tabindex: 0, role: "application", "aria-label": label, style: { "--aspect": width / height || 1 } }, picture, box);
  const hint = element("small", {}, "Drag on it to search with a part");
  const clear = element("button", { onclick: () => refine({ region: null }) }, "Use the whole image");

  /** @param {number[]} [region] */
  const draw = (region) => {
    box.hidden = clear.hidden = !region;
    hint.hidden = Boolean(region);
    for (const [at, key] of ["left", "top", "width", "height"].entries()) box.style.setProperty(key, `${(100 * (region?.[at] ?? 0)) / size[at % 2]}%`);
  };
  /** @param {PointerEvent} event */
  const point = (event) => {
    const bounds = frame.getBoundingClientRect();
    const shares = [(event.clientX - bounds.left) / bounds.width, (event.clientY - bounds.top) / bounds.height];
    return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * size[axis]));
  };

  /** @type {number[] | null} */
  let start = null;
  /** @param {number[]} from @param {PointerEvent} event */
  const dragged = (from, event) => {
    const end = point(event);
    return [...from.map((value, axis) => Math.min(value, end[axis])), ...from.map((value, axis) => Math.abs(value - end[axis]))];
  };
  frame.onpointerdown = (event) => {
    start = point(event);
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => start && draw(dragged(start, event));
  frame.onpointerup = (event) => {
    if (!start) return;
    const region = dragged(start, event);
    start = null;
    refine({ region: size.every((side, axis) => region[2 + axis] > SMALLEST_SHARE * side) ? region.join() : null });
  };
  frame.onkeydown = (event) => {
    if (event.key === "Escape") refine({ region: null });
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, -1], ArrowDown: [1, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    refine({ region: nudged(currentRegion(), size, move, event.shiftKey).join() });
  };
  return { parts: [frame, element("p", {}, hint, clear)], draw };
}

/** @param {number[] | undefined} region @param {number[]} size @param {number[]} move @param {boolean} resizing */
function nudged(region, size, [axis, direction], resizing) {
  if (!region) return [...size.map((side) => Math.floor(side / 4)), ...size.map((side) => Math.ceil(side / 2))];
  const step = Math.ceil(size[axis] / 12);
  const [at, other] = resizing ? [axis + 2, axis] : [axis, axis + 2];
  return region.with(at, clamp(region[at] + direction * step, resizing ? step : 0, size[axis] - region[other]));
}
