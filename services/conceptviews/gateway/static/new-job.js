// The form that uploads files and starts an analysis.
import { ask, upload } from "./api.js";
import { bytes, showProblem } from "./dom.js";
import { Picker } from "./picker.js";
import { zip } from "./zip.js";

const form = document.getElementById("new-job");
const sending = document.getElementById("sending");
const pickers = Object.fromEntries([...form.querySelectorAll(".picker")].map((box) => [box.name, new Picker(box)]));
const typed = (name) => form.elements[name].value.trim();
const split = (text, separator) => text.split(separator).map((part) => part.trim()).filter(Boolean);
const published = () => split(typed("published"), /[\s,]+/);
let stop = null;

// Before any upload, which may take an hour.
function check(limits) {
  const models = pickers.models.choices.length + published().length;
  const data = pickers.data.choices.length + Boolean(typed("prefix"));
  if (!models && !pickers.views.choices.length) throw new Error("Choose a model and its data, or a view file.");
  if (models && !data) throw new Error("A model needs data to run on.");
  if (data && !models) throw new Error("Data needs a model. A view file already holds its activations.");
  if (data > 1) throw new Error("Give data or a folder of the bucket, not both.");
  for (const name of published()) {
    if (!/^(hf|keras):/.test(name)) throw new Error(`${name}: a published model's name starts with hf: or keras:.`);
  }
  for (const { name, size } of Object.values(pickers).flatMap(({ choices }) => choices)) {
    if (size > limits.max_upload_bytes) throw new Error(`${name}: this is over the server's limit of ${bytes(limits.max_upload_bytes)}.`);
  }
}

function reporter(text) {
  sending.querySelector("span").textContent = text;
  const report = (share) => (sending.querySelector("progress").value = share || 0);
  report(0);
  return report;
}

// A choice remembers its artifact, so a second job on the same files starts at once.
async function sent(choice) {
  const { name, file, members } = choice;
  if (choice.artifact) await ask("HEAD", `v1/artifacts/${choice.artifact.digest}`).catch(() => (choice.artifact = null));
  if (!choice.artifact) {
    const blob = file ?? (await zip(members, reporter(`Packing ${name}`), stop.signal));
    choice.artifact = await upload(blob, reporter(`Uploading ${name}`), stop.signal).catch((error) => {
      throw error.status === 413 ? new Error(`${name}: ${error.message}`) : error;
    });
  }
  return { name, artifact: choice.artifact, folder: Boolean(members) };
}

async function uploadedJob() {
  const uploads = {};
  for (const [name, { choices }] of Object.entries(pickers)) {
    uploads[name] = [];
    for (const choice of choices) uploads[name].push(await sent(choice));
  }
  const sources = [...uploads.models, ...published().map((model) => ({ model }))];
  return {
    kind: "analyze",
    models: sources.map((source) => ({ source, preprocessing: { pixel_range: typed("pixels") || null } })),
    data: typed("prefix") ? { prefix: typed("prefix") } : uploads.data[0],
    views: uploads.views,
    knowledge: uploads.knowledge,
    scaling: { scale: typed("scale") },
    lattice: { zoom: split(typed("zoom"), "\n") },
    seed: Number(typed("seed")),
  };
}

function setBusy(busy) {
  stop = busy ? new AbortController() : null;
  sending.hidden = !busy;
  form.querySelector(".primary").hidden = busy;
  reporter("Starting");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (stop) return;
  showProblem(form, null);
  setBusy(true);
  try {
    check(await ask("GET", "v1/limits"));
    const job = await uploadedJob();
    stop.signal.throwIfAborted();
    location.hash = (await ask("POST", "v1/jobs", { json: job })).id;
  } catch (error) {
    if (!stop.signal.aborted) showProblem(form, error.message);
  }
  setBusy(false);
});
sending.querySelector("button").addEventListener("click", () => stop.abort());
addEventListener("beforeunload", (event) => stop && event.preventDefault());
