// The query picture, and the rectangle that can be drawn on it.

import { api } from "./api.js";
import { $, element } from "./dom.js";
import { refine, state } from "./state.js";

const SMALLEST_SHARE = 0.03;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
let shown = { path: null };

/** Where the API describes the query image, if there is one. */
export function queryPath() {
  const now = state();
  if (now.has("upload")) return `uploads/${encodeURIComponent(now.get("upload"))}`;
  return now.has("image") ? `images/${encodeURIComponent(now.get("image"))}` : null;
}

export async function showQuery() {
  const path = queryPath();
  if (path !== shown.path) {
    const image = path && (await api(path).catch(() => null));
    if (path !== queryPath()) return;
    shown = image ? { path, ...framed(path, image) } : { path: null };
    $("#query").replaceChildren(...(shown.parts ?? []));
  }
  shown.draw?.(currentRegion());
}

const currentRegion = () => state().get("region")?.split(",").map(Number);

function framed(path, { width, height }) {
  const size = [width, height];
  const box = element("i");
  const picture = element("img", { src: `api/${path}/preview`, alt: "The query", draggable: "false" });
  const label = "Query. Arrow keys move a region, with Shift they resize it, and Escape clears it.";
  const frame = element("div", { class: "frame", tabindex: 0, role: "application", "aria-label": label, style: { "--aspect": width / height || 1 } }, picture, box);
  const hint = element("small", {}, "Drag on it to search with a part");
  const clear = element("button", { onclick: () => refine({ region: null }) }, "Use the whole image");

  const draw = (region) => {
    box.hidden = clear.hidden = !region;
    hint.hidden = Boolean(region);
    region?.forEach((value, at) => (box.style[["left", "top", "width", "height"][at]] = `${(100 * value) / size[at % 2]}%`));
  };
  const point = (event) => {
    const bounds = frame.getBoundingClientRect();
    const shares = [(event.clientX - bounds.left) / bounds.width, (event.clientY - bounds.top) / bounds.height];
    return shares.map((share, axis) => Math.round(clamp(share, 0, 1) * size[axis]));
  };

  let start = null;
  const dragged = (event) => {
    const end = point(event);
    return [...start.map((value, axis) => Math.min(value, end[axis])), ...start.map((value, axis) => Math.abs(value - end[axis]))];
  };
  frame.onpointerdown = (event) => {
    start = point(event);
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => start && draw(dragged(event));
  frame.onpointerup = (event) => {
    if (!start) return;
    const region = dragged(event);
    start = null;
    refine({ region: size.every((side, axis) => region[2 + axis] > SMALLEST_SHARE * side) ? region.join() : null });
  };
  frame.onkeydown = (event) => {
    if (event.key === "Escape") refine({ region: null });
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, -1], ArrowDown: [1, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    refine({ region: nudged(currentRegion(), size, ...move, event.shiftKey).join() });
  };
  return { parts: [frame, element("p", {}, hint, clear)], draw };
}

function nudged(region, size, axis, direction, resizing) {
  if (!region) return [...size.map((side) => Math.floor(side / 4)), ...size.map((side) => Math.ceil(side / 2))];
  const step = Math.ceil(size[axis] / 12);
  const [at, other] = resizing ? [axis + 2, axis] : [axis, axis + 2];
  return region.with(at, clamp(region[at] + direction * step, resizing ? step : 0, size[axis] - region[other]));
}
