// The side panel: it writes to the state, and shows what the state says.

import { api } from "./api.js";
import { $, announce, element } from "./dom.js";
import { showMarks } from "./marks.js";
import { setUpPalette, showPalette } from "./palette.js";
import { showQuery } from "./query.js";
import { applicable, currentScheme, fresh, go, refine, state } from "./state.js";

const SWITCHES = ["photo", "pattern", "expand"];
const MOST_BYTES = 100e6;

export function setUpControls() {
  for (const key of SWITCHES) $(`#${key}`).onchange = ({ target }) => refine({ [key]: target.checked ? 1 : null });
  for (const key of ["mix", "folder", "strategy"]) $(`#${key}`).onchange = ({ target }) => refine({ [key]: target.value });
  $("#scheme").onchange = ({ target }) => refine({ scheme: target.value, strategy: null, cluster: null });
  $("#words").onsubmit = (event) => {
    event.preventDefault();
    go(fresh({ text: event.target.text.value.trim() }));
  };
  if (matchMedia("(max-width: 720px)").matches) $("#refine").open = $("#palette").open = false;
  setUpPalette();
  setUpUploads();
}

function setUpUploads() {
  const upload = async (file) => {
    if (!file) return;
    if (file.size > MOST_BYTES) return announce("That file is larger than the limit of 100 MB.");
    $("main").ariaBusy = "true";
    try {
      const answer = await api("uploads", [], { method: "POST", body: file });
      go(fresh({ upload: answer.upload, photo: state().has("upload") && state().get("photo") }));
    } catch (error) {
      $("main").ariaBusy = "false";
      announce(`Cannot use ${file.name}: ${error.message}`);
    }
  };
  $("#pick").onclick = () => $("#file").click();
  $("#file").onchange = ({ target }) => upload(target.files[0]).then(() => (target.value = ""));
  document.onpaste = (event) => upload(event.clipboardData.files[0]);
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.dataTransfer.types.includes("Files"));
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    upload(event.dataTransfer.files[0]);
  };
}

function fill(select, choices, value) {
  select.replaceChildren(...choices.map(([id, name]) => element("option", { value: id }, name)));
  select.value = value;
}

export function showControls(catalog) {
  const [now, scheme, applies] = [state(), currentScheme(catalog), applicable(catalog)];
  for (const key of SWITCHES) {
    $(`#${key}`).disabled = applies[key] === false;
    $(`#${key}`).checked = now.has(key) && applies[key] !== false;
  }
  const { color, texture } = scheme.weights;
  $("#mix").disabled = !applies.mix;
  $("#mix").value = now.get("mix") ?? ((100 * texture) / (color + texture) || 50);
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
