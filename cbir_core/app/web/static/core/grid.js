// A grid of any length that holds only the cells near the screen. Its cells are all of one height, and a view has
// at most one such grid. The style sheet gives it `--cell`, their least width, and `--gap`.

import { h, render } from "./dom.js";

const FIRST_CELLS = 12;
const MARGIN_SCREENS = 0.75;

/** As last measured: `top` is from the top of the page, and `pitch` from one row to the next. */
const layout = { top: 0, columns: 0, pitch: 0 };
/** @type {{element?: HTMLElement, keys: string[], cell: (at: number) => Child, cells: Map<number, Described>, drawnFor: string}} */
const shown = { keys: [], cell: () => null, cells: new Map(), drawnFor: "" };

/** @param {string} kind @param {string[]} keys @param {(at: number) => Child} cell @param {Style} style */
export function grid(kind, keys, cell, style = {}) {
  const [cells, drawnFor, columns] = [cellsNearScreen(keys, cell), signature(keys.length), layout.columns || 1];
  /** @param {HTMLElement} element */
  const after = (element) => {
    Object.assign(shown, { element, keys, cell, cells, drawnFor });
    measure(element);
  };
  const sizes = {
    height: `${Math.ceil(keys.length / columns) * layout.pitch}px`,
    "--columns": columns,
    "--pitch": `${layout.pitch}px`,
  };
  return h("div", { class: `grid ${kind}`, key: kind, style: { ...style, ...sizes }, after }, ...cells.values());
}

/** Scrolling changes nothing else, so only the cells that come near are drawn. */
export function followScroll() {
  if (!shown.element || !isOutdated()) return;
  Object.assign(shown, {
    cells: cellsNearScreen(shown.keys, shown.cell, shown.cells),
    drawnFor: signature(shown.keys.length),
  });
  render(shown.element, ...shown.cells.values());
}

/**
 * By position. The one that has the focus stays, however far away.
 * @param {string[]} keys @param {(at: number) => Child} cell @param {Map<number, Described>} [known]
 */
function cellsNearScreen(keys, cell, known) {
  const [[first, stop], key, columns] = [nearScreen(keys.length), focusedKey(), layout.columns || 1];
  const places = Array.from({ length: stop - first }, (_, at) => first + at);
  const focused = key ? keys.indexOf(key) : -1;
  if (focused >= 0 && focused < first) places.unshift(focused);
  if (focused >= stop) places.push(focused);
  /** @param {number} at */
  const placed = (at) =>
    h(
      "div",
      {
        class: "cell",
        key: keys[at],
        "data-key": keys[at],
        style: { "--column": at % columns, "--row": Math.floor(at / columns) },
      },
      cell(at),
    );
  return new Map(places.map((at) => [at, known?.get(at) ?? placed(at)]));
}

/** @param {HTMLElement} element */
function measure(element) {
  const [least, gap] = ["--cell", "--gap"].map((name) =>
    Number.parseFloat(getComputedStyle(element).getPropertyValue(name)),
  );
  layout.top = element.getBoundingClientRect().top + scrollY;
  layout.columns = Math.max(1, Math.floor((element.clientWidth + gap) / (least + gap)));
  // Whole pixels, since a fraction would add up over thousands of rows.
  layout.pitch = /** @type {HTMLElement?} */ (element.firstElementChild)?.offsetHeight ?? 0;
  layout.pitch += layout.pitch && gap;
}

/** @param {number} count */
function nearScreen(count) {
  const { top, columns, pitch } = layout;
  if (!pitch) return [0, Math.min(count, FIRST_CELLS)];
  const row = Math.floor((scrollY - MARGIN_SCREENS * innerHeight - top) / pitch);
  const rows = 1 + Math.ceil(((1 + 2 * MARGIN_SCREENS) * innerHeight) / pitch);
  const first = Math.max(0, Math.min(row * columns, count - 1)); // always one, to be measured
  return [first, Math.min(count, Math.max(first + 1, (row + rows) * columns))];
}

/** @param {number} count */
const signature = (count) => `${nearScreen(count)} ${layout.columns} ${layout.pitch}`;

const keysShown = () => (shown.element?.isConnected && layout.pitch ? shown.keys : []);

/** Whether it was drawn for another size, or for another part of the page. */
export const isOutdated = () => Boolean(shown.element?.isConnected) && shown.drawnFor !== signature(shown.keys.length);

export const focusedKey = () => document.activeElement?.closest(".cell")?.getAttribute("data-key") ?? undefined;

/** @param {number} at */
const topOf = (at) => layout.top + Math.floor(at / layout.columns) * layout.pitch;

/**
 * The cell with this key. By default the first on the screen, once the grid's start has been scrolled past.
 * @param {string} [key]
 * @returns {Anchor | undefined}
 */
export function anchor(key) {
  const keys = keysShown();
  const at = key === undefined ? Math.floor((scrollY - layout.top) / layout.pitch) * layout.columns : keys.indexOf(key);
  return at in keys ? { key: keys[at], at, offset: topOf(at) - scrollY } : undefined;
}

/**
 * Where an anchor's cell is now; or if that has gone, the one in its place.
 * @param {Anchor} anchor
 */
export function locate({ key, at }) {
  const keys = keysShown();
  const found = keys[at] === key ? at : keys.indexOf(key);
  const now = found < 0 ? Math.min(at, keys.length - 1) : found;
  return now < 0 ? undefined : { key: keys[now], top: topOf(now) };
}

/**
 * Scroll a cell into view, if it is not there.
 * @param {string} key
 */
export function reveal(key) {
  const { offset } = anchor(key) ?? {};
  if (offset === undefined || (offset > innerHeight / 10 && offset + layout.pitch < innerHeight)) return;
  scrollBy(0, offset - (innerHeight - layout.pitch) / 2);
}

/**
 * The key of the cell so many columns and rows from this one.
 * @param {string} key @param {number} across @param {number} down
 */
export const beside = (key, across, down) => keysShown()[keysShown().indexOf(key) + across + down * layout.columns];
