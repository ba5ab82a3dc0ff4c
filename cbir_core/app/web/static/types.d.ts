// Only the type checker reads this file.

// What the JSON API answers.

/** A number, unless several catalogs are served. */
type Id = number | string;
type Level = "identical" | "copy" | "same" | "design" | "colorway";
type Standing = Level | "likely";
type Side = "like" | "unlike";
type Color = { hex: string; share: number };
type Entry = {
  id: Id;
  version: number;
  /** A shared link hides it. */
  path?: string;
  name: string;
  width: number;
  height: number;
  catalog?: string;
  catalog_name?: string;
};
type Upload = { upload: string; width: number; height: number };
type Pictured = Entry | Upload;
type Hit = Entry & {
  distance: number;
  match: Level | null;
  likely: boolean;
  outline: number[][] | null;
  part: number[][] | null;
  homography?: number[][];
  agreement?: number;
  box?: number[];
  colors?: Color[];
};
/** A part of the query and the hits that answer it. Without corners it is the whole query. */
type Part<Of = Hit> = { corners: number[][] | null; number: number | null; homography: number[][] | null; hits: Of[] };
type Switch = {
  name: string;
  label: string;
  help: string;
  needs_picture: boolean;
  automatic: boolean;
  weighs: boolean;
};
type Duplicate = Entry & {
  path: string;
  fields: Fields;
  match: Level | null;
  bytes: number;
  modified: string;
  root: string;
  root_name: string;
  reachable: boolean;
  same_file_as: string | null;
  replaced_by: string | null;
  reason: string | null;
};
type Cluster = { id: string; name: string; size: number; images: Entry[] };
type FieldValue = string | number | string[];
type Fields = Record<string, FieldValue>;
type FieldSummary = {
  name: string;
  kind: "text" | "number" | "date";
  usual_kind: "text" | "number" | "date";
  distinct: number;
  commonest: { value: string; images: number }[];
};
type Suggested = { value: string; ids: Id[]; confidences: number[]; sure: number };
type Edit = Partial<Record<"set" | "add" | "remove", Record<string, string | string[] | null>>>;
type Edited = { changed: number; changes: { catalog: string; number: number }[] };
type Progress = { label: string; done: number; total: number };
type Skipped = { path: string; reason: string };
type Gone = { parameter: string; value: string };
type Catalog = {
  name: string;
  generation: string;
  images: number;
  catalogs: { id: string; name: string }[];
  schemes: { name: string; strategy: string; weights: Record<string, number>; can: string[] }[];
  strategies: string[];
  switches: Switch[];
  fields: string[];
  shared: boolean;
  can_undo: boolean;
  pictures: string;
  lists: string[];
  work: Progress | null;
  tagged: string | null;
  judges: string[];
  facts: string[];
  suffixes: string[];
  picture_key: string;
};

/** By the request's path. */
type Answers = {
  catalog: Catalog;
  folders: { folders: { id: string; name: string }[] };
  fields: { fields: FieldSummary[] };
  listing: { ids: Id[]; total: number; notes: string[]; stacks?: { name: string; ids: Id[] }[] };
  images: { images: Entry[] };
  search: {
    hits: Hit[];
    parts: Part<Id>[];
    uncovered: number;
    remembered: number;
    confirmed: number | null;
    designs: number;
    other_colorways: number;
    notes: string[];
    marks: Record<Side, Id[]>;
  };
  suggestions: { field: string; values: Suggested[] };
  undo: { words: string };
  redo: { words: string };
  lists: Edited;
  tidy: { cleared: unknown[]; stayed: Skipped[]; failed: Skipped[] };
  delivery: { delivery: Delivery | null };
  "duplicates/choice": { groups: Duplicate[][] };
  feedback: unknown;
  match: { match: Level | null; likely: boolean; held: Entry | null; problem: string | null; note: string | null };
  uploads: Upload;
  duplicates: { groups: Duplicate[][] };
  [path: `clusters${string}`]: { cluster: Cluster | null; clusters: Cluster[]; branches: string };
  [path: `images/${string}`]: Entry & { fields: Fields };
  [path: `uploads/${string}`]: Upload & { colors?: string };
};

// The page's own.

/** Parameters, each a key and a value. */
type Pairs = string[][];
type Changes = Record<string, string | number | boolean | null | undefined | (string | number)[]>;
type Asked<Value> = {
  value?: Value;
  failure?: import("./core/server.js").Failure;
  progress?: Progress;
  /** Of the catalog, when the value or the failure was asked for. */
  generation?: string;
  loading?: AbortController;
  isWanted?: boolean;
};
type Step = {
  /** Steps with one id have one place. */
  id: string;
  /** The marks by which the hits were ranked, where the address has had others since. */
  ranked?: string;
  /** Whether the step before is the view that this larger view was opened from. */
  isOverView?: boolean;
  /** While a phone's drawer is open, the address at which it was opened. */
  drawerFrom?: string;
  /** Why the file that was chosen last could not be searched with. */
  problem?: string;
};
/** A cell, its position in the grid, and its pixels from the top of the screen. */
type Anchor = { key: string; at: number; offset: number };
type Place = { scrolled: number; anchor?: Anchor; focus?: string; focusedCell?: Anchor };
type Shape = { kind: string; points: number[][]; label?: string };
/** A part of a picture, seen head-on. Its width and height give only its shape. */
type Straightened = { source: Pictured; homography: number[][]; width: number; height: number };
/** What the larger view shows of an image beside the image itself. */
type Comparison = {
  image?: Entry;
  other?: { image: Pictured | Straightened; shapes?: Shape[]; caption: string };
  shapes?: Shape[];
  caption?: Child;
  colors?: Color[];
  buttons?: Child;
};
type View = {
  title: string;
  content: Child[];
  /** The ids that the larger view steps through. */
  images?: string[];
  /** The ids that "Select all" takes. Without them it takes all that pass the filters. */
  all?: string[];
  /** For a card that stands for a stack, the ids of all its images. */
  stacked?: Map<string, string[]>;
  compare?: (id: string) => Comparison;
  /** It only stands in for the view, as a failure does. */
  isInterim?: boolean;
};
type Named = { name: string; file: File };
type Verdict = {
  level: Standing | "new" | "unreadable";
  held?: Id;
  problem?: string;
  note?: string | null;
  isOld?: boolean;
};
type Delivered = { number: number; name: string; file?: File; image?: Upload; verdict?: Verdict; asked?: string };
type Delivery = { files: Delivered[]; ignored: string[] };

// Descriptions of elements.

type Style = Record<string, string | number>;
type OnInput = (event: InputEvent & { target: HTMLInputElement }) => unknown;
type Properties = {
  style?: Style;
  after?: (element: HTMLElement) => void;
  onchange?: OnInput;
  oninput?: OnInput;
  [attribute: string]: unknown;
};
type Described = { tag: string; properties: Properties; children: Child[] };
/** Falsy ones are left out. */
type Child = Described | string | false | 0 | null | undefined | Child[];
