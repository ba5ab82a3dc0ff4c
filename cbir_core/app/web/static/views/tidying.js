// What can be done with a group of duplicates: choose the file to keep, clear the others away, or stack them.

import { redraw } from "../core/redraw.js";
import { ask, forget, write } from "../core/server.js";
import { editImages } from "../parts/changes.js";
import { chosenCatalog } from "../parts/chooser.js";
import { button } from "../parts/controls.js";
import { announce, complain, warn } from "../parts/notices.js";
import { baseName, counted, fileSize, textOf } from "../parts/words.js";

/** @type {Set<Id>} The files that someone has chosen to keep in place of the best. */
const chosen = new Set();

/**
 * A group as it stands after any such choice. Undefined while that is being worked out.
 * @param {Duplicate[]} group
 */
export function settled(group) {
  const kept = group.find(({ id }) => chosen.has(id));
  if (!kept) return group;
  const members = group.map(({ id }) => ["id", `${id}`]);
  const { value, failure } = ask("duplicates/choice", [...chosenCatalog(), ...members, ["keep", `${kept.id}`]]);
  const files = new Map(value?.groups.flat().map((file) => [file.id, file]));
  // They keep their order, so that nothing moves under the pointer.
  return value || failure ? group.map((file) => files.get(file.id) ?? { ...file, replaced_by: null }) : undefined;
}

/** @param {Duplicate} file @param {Duplicate[]} group */
export function keepButton(file, group, prefix = "") {
  const choose = () => {
    for (const { id } of group) chosen.delete(id);
    chosen.add(file.id);
    redraw();
  };
  return (
    Boolean(file.replaced_by) && button("Keep this one", choose, { class: "plain", id: `${prefix}keep-${file.id}` })
  );
}

/**
 * What becomes of a file, and why.
 * @param {Duplicate} file @param {Duplicate[]} group
 */
export function fateOf(file, group) {
  const heir = group.find(({ path }) => path === file.replaced_by);
  if (heir) return `Can go: ${baseName(heir)} has all of it`;
  if (chosen.has(file.id)) return "Kept: you chose it";
  if (file.reason) return `Stays: ${file.reason}`;
  const replaced = group.filter(({ replaced_by }) => replaced_by === file.path);
  if (!replaced.length) return "Stays";
  return replaced.every(({ match }) => match === "identical")
    ? "Kept: it is the oldest of equal files"
    : "Kept: it has all that its copies have";
}

/** @param {Duplicate[][]} groups @param {(files: string) => string} label @param {Properties} properties */
export function trashButton(groups, label, properties = {}) {
  const going = groups.flat().filter(({ replaced_by }) => replaced_by);
  const files = counted(going.length, "file");
  const clear = async () => {
    const size = fileSize(going.reduce((sum, { bytes }) => sum + bytes, 0));
    if (!confirm(`Move ${files} (${size}) to the trash? The files that are kept get their fields.`)) return;
    const ids = groups
      .filter((group) => group.some(({ replaced_by }) => replaced_by))
      .flatMap((group) => group.map(({ id }) => id));
    const body = JSON.stringify({ ids, keep: ids.filter((id) => chosen.has(id)), go: going.map(({ id }) => id) });
    const { cleared, stayed, failed } = await write("tidy", chosenCatalog(), { method: "POST", body });
    forget("duplicates");
    const moved = `Moved ${counted(cleared.length, "file")} to the trash.`;
    const reason = [...failed, ...stayed].find(({ path }) => going.some((file) => file.path === path))?.reason;
    if (cleared.length === going.length) announce(moved);
    else
      warn(
        `${moved} ${(going.length - cleared.length).toLocaleString()} stayed: ${reason ?? "the files have changed"}.`,
      );
  };
  return going.length > 0 && button(label(files), () => clear().catch(complain), properties);
}

/**
 * Stacked images share the field `stack`, and are one card among the *Images*.
 * @param {Duplicate[]} group
 */
export function stackButton(group) {
  const [ids, names] = [group.map(({ id }) => id), group.map(({ fields }) => fields.stack)];
  if (names.every((name) => name && name === names[0]))
    return button("Unstack", () => editImages(ids, { set: { stack: null } }, "Unstacked").catch(complain), {
      class: "plain",
    });
  // A file's name would do, but a shared link that shows stacks must not give that away.
  const stack = textOf(names.find(Boolean) ?? `Design ${ids[0]}`);
  return button("Stack as one design", () => editImages(ids, { set: { stack } }, "Stacked").catch(complain), {
    class: "plain",
  });
}
