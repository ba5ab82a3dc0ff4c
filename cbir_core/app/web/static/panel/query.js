// The query picture, and the rectangle that can be drawn on it.

import { refine } from "../core/address.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { button } from "../parts/controls.js";
import { corners, figure } from "../parts/pictures.js";
import { queryImage, queryRegion } from "../parts/question.js";

const SMALLEST_DRAG = 6; // pixels of the screen: anything less is a click
const MOST_STRETCHED = 5; // a thinner picture is widened, so that it can be dragged on
/** @type {{from: number[], to: number[]} | undefined} As shares of the picture. */
let drag;

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
/** @param {PointerEvent} event */
const boundsOf = (event) => /** @type {Element} */ (event.currentTarget).getBoundingClientRect();

/** @param {PointerEvent} event */
function pointOf(event) {
  const { left, top, width, height } = boundsOf(event);
  return [(event.clientX - left) / width, (event.clientY - top) / height].map((share) => clamp(share, 0, 1));
}

/** @param {NonNullable<typeof drag>} dragged @param {number[]} size */
function regionOf({ from, to }, size) {
  const [start, end] = [Math.min, Math.max].map((extreme) =>
    size.map((side, axis) => Math.round(extreme(from[axis], to[axis]) * side)),
  );
  return [...start, end[0] - start[0], end[1] - start[1]];
}

/** @param {typeof drag} next */
function setDrag(next) {
  drag = next;
  redraw();
}

export function query() {
  const image = queryImage();
  if (!image) return null;
  const [size, region] = [[image.width, image.height], queryRegion()];
  /** @type {Properties} */
  const handlers = {
    /** @param {PointerEvent} event */
    onpointerdown: (event) => {
      if (event.button) return;
      /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      drag = { from: pointOf(event), to: pointOf(event) };
    },
    /** @param {PointerEvent} event */
    onpointermove: (event) => void (drag && setDrag({ ...drag, to: pointOf(event) })),
    /** @param {PointerEvent} event */
    onpointerup: (event) => {
      const [ended, { width, height }] = [drag && { ...drag, to: pointOf(event) }, boundsOf(event)];
      setDrag(undefined);
      if (
        !ended ||
        regionOf(ended, [width, height])
          .slice(2)
          .some((side) => side < SMALLEST_DRAG)
      )
        return;
      if (regionOf(ended, size).slice(2).every(Boolean)) refine({ region: regionOf(ended, size).join() });
    },
    onpointercancel: () => setDrag(undefined),
    /** @param {KeyboardEvent} event */
    onkeydown: (event) => {
      if (event.key === "Escape" && region) refine({ region: null });
      const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [1, -1], ArrowDown: [1, 1] }[event.key];
      if (!move || event.altKey) return;
      event.preventDefault();
      refine({ region: nudged(region, size, move, event.shiftKey).join() });
    },
  };
  const label = "Query. Arrow keys move a region, with Shift they resize it, and Escape clears it.";
  const style = { "--aspect": clamp(image.width / image.height || 1, 1 / MOST_STRETCHED, MOST_STRETCHED) };
  const drawn = drag ? regionOf(drag, size) : region;
  return h(
    "div",
    { id: "query", style },
    figure(image, drawn ? [{ kind: "region", points: corners(drawn) }] : [], {
      ...handlers,
      style,
      tabindex: 0,
      role: "application",
      "aria-label": label,
    }),
    region
      ? button("Use the whole image", () => refine({ region: null }), { class: "plain" })
      : h("small", {}, "Drag on it to search with a part"),
  );
}

/** @param {number[] | undefined} region @param {number[]} size @param {number[]} move @param {boolean} resizing */
function nudged(region, size, [axis, direction], resizing) {
  if (!region) return [...size.map((side) => Math.floor(side / 4)), ...size.map((side) => Math.ceil(side / 2))];
  const step = Math.ceil(size[axis] / 12);
  const [at, other] = resizing ? [axis + 2, axis] : [axis, axis + 2];
  return region.with(at, clamp(region[at] + direction * step, resizing ? step : 0, size[axis] - region[other]));
}
