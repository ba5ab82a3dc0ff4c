// What a browser without the token is shown. The address stays, so a bookmark goes on to its place.

import { h } from "../core/dom.js";
import { follow } from "../core/server.js";
import { offerToken } from "../core/token.js";
import { form } from "../parts/controls.js";

/** @param {Record<string, string>} values @param {HTMLFormElement} element */
function unlock({ token }, element) {
  element.reset();
  offerToken(token);
  follow();
}

export const locked = () =>
  h(
    "main",
    { class: "message" },
    h("img", { src: "icon.svg", alt: "", width: 40 }),
    h("h1", {}, "This collection is private"),
    h(
      "p",
      {},
      "Open the address that ",
      h("code", {}, "cbir serve"),
      " printed when it started. It ends in a token, which this browser then remembers, so that your bookmarks work.",
    ),
    h("p", {}, "If a colleague sent you this link, it has been withdrawn. Ask them for a new one."),
    h("p", {}, "Or paste the token, which is the part after ", h("code", {}, "token="), ":"),
    form(
      { class: "inline" },
      unlock,
      h("input", { name: "token", type: "password", required: true, autocomplete: "off", "aria-label": "Token" }),
      h("button", { class: "primary" }, "Open"),
    ),
  );
