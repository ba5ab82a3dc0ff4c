// Numbers, names and levels of match, as the page words them.

/** @type {Record<Standing, {name: string, help: string}>} */
export const STANDINGS = {
  identical: { name: "identical", help: "The very same file" },
  copy: { name: "copy", help: "The same picture, resized or saved again" },
  same: { name: "same", help: "The same thing, photographed or altered" },
  design: { name: "same design", help: "The photo cannot settle its colours" },
  colorway: { name: "colourway", help: "The same design in other colours" },
  likely: { name: "probably this one", help: "Not confirmed, but far clear of the rest" },
};

/**
 * A look-alike has none.
 * @param {{match: Level | null, likely: boolean}} hit
 * @returns {Standing | null}
 */
export const standingOf = ({ match, likely }) => match ?? (likely ? "likely" : null);

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** @param {{name: string}} file */
export const baseName = ({ name }) => name.slice(name.lastIndexOf("/") + 1);

/** @param {string} field */
export const labelOf = (field) => field.replaceAll("_", " ");

/** @param {number} bytes */
export function fileSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${(bytes / 1000 ** power).toLocaleString(undefined, { maximumSignificantDigits: 3 })} ${["bytes", "kB", "MB", "GB"][power]}`;
}

/** @param {string} iso */
export const dateAndTime = (iso) => iso.slice(0, 16).replace("T", " ");

/** @param {FieldValue} value */
export const textOf = (value) => [value].flat().join("; ");
