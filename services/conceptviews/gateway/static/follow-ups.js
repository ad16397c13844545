// The jobs that can start from a finished one. What that job has extracted is cached, and is not extracted again.
import { filePath } from "./api.js";
import { folderChoice } from "./choices.js";
import { button, element } from "./dom.js";
import { nameOf } from "./job-summary.js";
import { prefill } from "./new-job.js";

const aboutTheData = (request) =>
  Object.fromEntries(["data", "labels", "metadata", "groups", "columns", "threshold", "positive", "seed"].map((field) => [field, request[field]]));

// Returns a row of buttons for each model, view file and table of predictions in a job.
export function followUps(request) {
  const common = aboutTheData(request);
  return ["models", "views", "predictions"].flatMap((list) => (request[list] ?? []).map((input) => {
    const name = (input.source && input.name) || nameOf(input);
    const action = (text, kind, fill) => Object.assign(button(text, () => prefill(kind, fill)), { ariaLabel: `${text}: ${name}` });
    const compare = (slot) => action(`Compare as ${slot}`, "diff", (form) => {
      form.put(slot, list, input);
      // The tables of another job must not stay behind. A model in the other slot still needs its data.
      for (const [field, value] of Object.entries(common)) if (value || field !== "data") form.controls.get(field).write(value);
    });
    // A repair works on the last layer, whichever one was looked at.
    const toRepair = { models: { model: { ...input, at: null } }, views: { view: input } }[list];
    const repair = toRepair ? [action("Repair", "repair", (form) => form.write({ ...common, ...toRepair }))] : [];
    return element("li", {}, element("span", { class: "name" }, name), ...repair, compare("old"), compare("new"));
  }));
}

export const repairedFiles = (job) => Object.keys(job.files).filter((name) => /^repaired([./]|$)/.test(name));

// Fills in the comparison of a repair's original with its outcome.
export async function compareWithOriginal(job, request) {
  const names = repairedFiles(job), { view, model } = request;
  const file = names[0].includes("/") ? { chosen: await downloadFolder(job, names) } : { name: names[0], artifact: job.files[names[0]] };
  // A model that is only an architecture gets its new head as a checkpoint.
  const published = model?.source.model, role = published && !/^(hf|keras):/.test(published) ? "weights" : "source";
  prefill("diff", (form) => {
    if (view) {
      form.write({ ...aboutTheData(request), views: [view] });
      return form.put("new", "views", file, "Its head was fitted to these very rows, so this comparison flatters it. The repair's report has held-out figures.");
    }
    form.write({ ...aboutTheData(request), data: null, labels: null, metadata: null, groups: null, models: [model] });
    const feeding = published?.startsWith("keras:") ? " Also set its preprocessing, which a .keras file does not hold." : "";
    form.put("new", "models", { ...model, name: "repaired", [role]: file }, `Its head was fitted to “${nameOf(request.data)}”, so choose other data below.${feeding}`);
  });
}

// A job takes a folder as one upload, and the server holds its files one by one.
async function downloadFolder(job, names) {
  return folderChoice("repaired", await Promise.all(names.map(async (name) => {
    const response = await fetch(filePath(job.id, name));
    if (!response.ok) throw new Error(`${name}: the server answered ${response.status}.`);
    return { path: name.replace("repaired/", ""), file: await response.blob() };
  })));
}
