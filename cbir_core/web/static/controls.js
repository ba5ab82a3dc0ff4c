// The side panel: it writes to the state, and shows what the state says.

import { api } from "./api.js";
import { $, announce, element } from "./dom.js";
import { showMarks } from "./marks.js";
import { mixer, stages } from "./offers.js";
import { setUpPalette, showPalette } from "./palette.js";
import { showQuery } from "./query.js";
import { currentScheme, fresh, go, refine, state } from "./state.js";

const MOST_BYTES = 100e6;

export function setUpControls() {
  for (const field of [$("#mix"), $("#folder"), $("#strategy")]) field.onchange = () => refine({ [field.id]: field.value });
  $("#scheme").onchange = () => refine({ scheme: $("#scheme").value, strategy: null, cluster: null });
  $("#words").onsubmit = (event) => {
    event.preventDefault();
    go(fresh({ text: $("#words").text.value.trim() }));
  };
  if (matchMedia("(max-width: 720px)").matches) $("#refine").open = $("#palette").open = false;
  setUpPalette();
  setUpUploads();
}

function setUpUploads() {
  /** @param {File} [file] */
  const upload = async (file) => {
    if (!file) return;
    if (file.size > MOST_BYTES) return announce("That file is larger than the limit of 100 MB.");
    $("main").ariaBusy = "true";
    try {
      const answer = await api("uploads", { name: file.name }, { method: "POST", body: file });
      go(fresh({ upload: answer.upload, photo: state().has("upload") && state().get("photo") }));
    } catch (error) {
      $("main").ariaBusy = "false";
      announce(`Cannot use ${file.name}: ${/** @type {Error} */ (error).message}`);
    }
  };
  $("#pick").onclick = () => $("#file").click();
  $("#file").onchange = async () => {
    await upload($("#file").files?.[0]);
    $("#file").value = "";
  };
  document.onpaste = (event) => upload(event.clipboardData?.files[0]);
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.dataTransfer?.types.includes("Files"));
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    upload(event.dataTransfer?.files[0]);
  };
}

/** @param {HTMLSelectElement} select @param {string[][]} choices @param {string} value */
function fill(select, choices, value) {
  select.replaceChildren(...choices.map(([id, name]) => element("option", { value: id }, name)));
  select.value = value;
}

/** @param {Scheme} scheme */
function showStages(scheme) {
  const focused = document.activeElement?.id;
  const switches = stages(scheme).map(({ name, label, applies, on }) => {
    const input = element("input", { id: `stage-${name}`, type: "checkbox", role: "switch" });
    [input.disabled, input.checked] = [!applies, on];
    input.onchange = () => refine({ [name]: input.checked ? 1 : null });
    return { input, row: element("label", { class: "switch" }, input, label) };
  });
  $("#stages").replaceChildren(...switches.map(({ row }) => row));
  switches.find(({ input }) => input.id === focused)?.input.focus();
}

/** @param {Scheme} scheme */
function showMixer(scheme) {
  const mix = mixer(scheme);
  $("#mixer").hidden = !mix;
  if (!mix) return;
  $("#ends").replaceChildren(...mix.ends.map((name) => element("span", {}, name)));
  $("#mix").ariaLabel = `From ${mix.ends.join(" to ")}`;
  $("#mix").disabled = !mix.applies;
  $("#mix").value = `${mix.share}`;
}

/** @param {Catalog} catalog */
export function showControls(catalog) {
  const [now, scheme] = [state(), currentScheme(catalog)];
  showStages(scheme);
  showMixer(scheme);
  fill($("#scheme"), catalog.schemes.map(({ name }) => [name, name]), scheme.name);
  fill($("#strategy"), catalog.strategies.map((name) => [name, name]), now.get("strategy") ?? scheme.strategy);
  fill($("#folder"), [["", "All folders"], ...catalog.folders.map(({ id, name }) => [id, name])], now.get("folder") ?? "");
  $("#words").hidden = !scheme.can.includes("text");
  $("#words").text.value = now.get("text") ?? "";
  $("#palette").hidden = !scheme.can.includes("colors");
  showPalette();
  showMarks(catalog);
  showQuery();
}
