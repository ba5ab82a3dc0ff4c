// Which of several catalogs a view is about, where it can only be about one.

import { picked, refine, state } from "../core/address.js";
import { select } from "./controls.js";

export const chosenCatalog = () => picked(["catalog"]);

/** @param {Catalog} catalog */
export function catalogChooser({ catalogs }) {
  const choose = (/** @type {string} */ catalog) => refine({ catalog, cluster: null, branches: null });
  return (
    catalogs.length > 1 &&
    select(
      "Catalog",
      catalogs.map(({ id, name }) => [id, name]),
      state().get("catalog") ?? catalogs[0].id,
      choose,
    )
  );
}
