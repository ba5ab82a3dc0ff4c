// What to do when a view cannot be shown. There is always a way on.

import { amend, fresh, link, refine, state, step, without } from "../core/address.js";
import { h } from "../core/dom.js";
import { retry } from "../core/server.js";
import { button, message } from "../parts/controls.js";
import { choose } from "../parts/files.js";
import { clearButton } from "../parts/filters.js";
import { announce, complain } from "../parts/notices.js";
import { resend } from "../parts/uploads.js";

/** @type {Record<string, string>} What the address can do without, once it has gone. */
const DISPENSABLE = {
  scheme: "That scheme has been dropped, so the default one is used.",
  strategy: "That strategy is not installed, so the scheme's own is used.",
  folder: "That folder is no longer in the catalog, so all folders are shown.",
  cluster: "That group is no longer there.",
  catalog: "That catalog is not being served.",
  like: "An image that you marked has left the catalog.",
  unlike: "An image that you marked has left the catalog.",
  order: "There is no such order.",
};
let isResending = false;

/**
 * Whether it is being put right without the user.
 * @param {import("../core/server.js").Failure} failure
 */
export function repair({ gone }) {
  if (gone && gone.parameter in DISPENSABLE) {
    announce(DISPENSABLE[gone.parameter]);
    amend(without(gone.parameter, gone.value), { ranked: undefined });
    return true;
  }
  const sending = gone?.parameter === "upload" && !isResending && resend(gone.value);
  if (sending) {
    isResending = true;
    sending.catch(complain).finally(() => {
      isResending = false;
      retry();
    });
  }
  return isResending;
}

/** @param {import("../core/server.js").Failure} failure */
export function explain({ message: text, status, gone }) {
  const home = link(fresh({}), { class: "button" }, "Go to the collection");
  const described = () => {
    if (gone?.parameter === "upload") {
      const again = button("Choose the file again", choose("file"), { class: "primary" });
      return message(
        "The server no longer has this image",
        "Choose the same file, and the search goes on with its marks and settings.",
        again,
        home,
      );
    }
    if (gone?.parameter === "image")
      return message("This image is no longer in the catalog", "It was removed after this search was made.", home);
    const plain =
      state().has("scheme") && button("Use the default scheme", () => refine({ scheme: null, strategy: null }));
    const whole = state().has("region") && button("Use the whole image", () => refine({ region: null }));
    return message(
      "That did not work",
      text,
      status !== 400 && button("Try again", retry, { class: "primary" }),
      clearButton(),
      plain,
      whole,
      home,
    );
  };
  return h("div", { role: "alert" }, described());
}

/**
 * In place of a search, if the file that was chosen for it could not be used.
 * @returns {View}
 */
export function unread() {
  const again = button("Choose another image", choose("file"), { class: "primary" });
  const content = [h("div", { role: "alert" }, message("That file was not searched with", step().problem, again))];
  return { title: "", content, isInterim: true };
}
