// What the JSON API answers and what index.html holds. Only the type checker reads this file.

type Color = { hex: string; share: number };
type Entry = { id: number; path: string; name: string; width: number; height: number };
type Hit = { id: number; path: string; name: string; distance: number; match: string | null; colors?: Color[] };
type Cluster = { id: string; size: number; images: Entry[] };
type Scheme = { name: string; strategy: string; weights: Record<string, number>; can: string[] };
type Summary = { name: string; generation: string; images: number; latest: Entry[]; schemes: Scheme[]; strategies: string[] };
type Folders = { folders: { id: string; name: string }[] };
type Catalog = Summary & Folders;

/** By the request's path. */
type Answers = {
  catalog: Summary;
  folders: Folders;
  search: { hits: Hit[]; uncovered: number; remembered: number };
  feedback: unknown;
  uploads: { upload: string };
  duplicates: { groups: Entry[][] };
  [path: `clusters${string}`]: { cluster: Cluster | null; clusters: Cluster[] };
  [path: `${"uploads" | "images"}/${string}`]: { width: number; height: number };
};

/** By selector. */
type Page = Record<"main" | "nav" | `#${"count" | "marks" | "mixer" | "ends" | "query" | "stages" | "status" | "swatches"}`, HTMLElement> &
  Record<"#add-color" | "#find-colors" | "#pick", HTMLButtonElement> &
  Record<"#file" | "#mix", HTMLInputElement> &
  Record<"#folder" | "#scheme" | "#strategy", HTMLSelectElement> &
  Record<"#palette" | "#refine", HTMLDetailsElement> & { "#viewer": HTMLDialogElement; "#words": HTMLFormElement };

/** Falsy children are left out. */
type Child = Node | string | false | null | undefined;
type Properties = { style?: Record<string, string | number>; onclick?: (event: MouseEvent) => unknown; [attribute: string]: unknown };
type Changes = Record<string, string | number | boolean | null | (string | number)[]>;
