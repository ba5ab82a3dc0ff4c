// Pictures. An image's address holds its version, so an edited file can never be shown as it was.

import { h } from "../core/dom.js";
import { server } from "../core/server.js";

/**
 * An `img` cannot send the token, so its address has a key that opens only pictures.
 * @param {Pictured | Straightened} image @param {"thumbnail" | "preview"} size
 * @returns {string}
 */
function urlOf(image, size) {
  if ("source" in image) {
    const view = new URLSearchParams({ homography: image.homography.join(), aspect: `${image.width / image.height}` });
    return `${urlOf(image.source, "preview")}&${view}`;
  }
  return "upload" in image
    ? `api/uploads/${encodeURIComponent(image.upload)}/${size}?key=${server.catalog?.picture_key}`
    : `api/images/${image.id}/${size}?v=${image.version}&key=${server.catalog?.picture_key}`;
}

/**
 * A vector that was added by name has no picture.
 * @param {Pictured | Straightened | null | undefined} image @param {"thumbnail" | "preview"} size
 */
export function picture(image, size = "thumbnail") {
  if (!image?.width) return h("span", { class: "blank" });
  const src = urlOf(image, size);
  return h("img", { key: src, loading: "lazy", src, alt: "", draggable: "false" });
}

/**
 * A rectangle's corners.
 * @param {number[]} box left, top, width and height
 */
export const corners = ([left, top, width, height]) => [
  [left, top],
  [left + width, top],
  [left + width, top + height],
  [left, top + height],
];

/**
 * The whole picture, as large as its container allows, with shapes on it in its own pixels.
 * A shape's label stands at its top left corner.
 * @param {Pictured | Straightened} image @param {Shape[]} shapes @param {Properties} properties
 */
export function figure(image, shapes = [], properties = {}) {
  const { width, height } = image;
  const polygons = shapes.map(({ kind, points }) => h("polygon", { class: kind, points: points.join(" ") }));
  const drawing = h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" }, polygons);
  const labels = shapes.map(({ kind, points, label }) => {
    const [x, y] = points.reduce((best, each) => (each[0] + each[1] < best[0] + best[1] ? each : best));
    return label && h("b", { class: `number ${kind}`, style: { "--x": x / width, "--y": y / height } }, label);
  });
  const layers = [
    !("source" in image) && picture(image),
    picture(image, "preview"),
    shapes.length > 0 && drawing,
    labels,
  ];
  return h(
    "div",
    { class: "stage" },
    h("div", { class: "frame", style: { "--aspect": width / height || 1 }, ...properties }, layers),
  );
}

/** @param {Color[]} [colors] */
export function chips(colors = []) {
  /** @param {Color} color */
  const chip = ({ hex, share }) =>
    h("i", { title: `${hex}, ${Math.round(100 * share)}%`, style: { background: hex, "flex-grow": 100 * share } });
  return h("div", { class: "chips" }, colors.map(chip));
}
