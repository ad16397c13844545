// What a job was given, and the jobs that can start from it.
import { ask, jobPath } from "./api.js";
import { namedChoice } from "./choices.js";
import { button, element } from "./dom.js";
import { prefill } from "./new-job.js";
import { asText, fieldsOf, isChanged, isKind } from "./schema.js";

const card = document.getElementById("job");
const part = (selector) => card.querySelector(selector);
let shownId = null;

export async function showRequest(job) {
  if (job.id !== shownId) part("#given").hidden = part("#again").hidden = part("#follow-ups").hidden = true;
  shownId = job.id;
  const request = await ask("GET", `${jobPath(job.id)}/request`);
  if (job.id !== shownId || !isKind(job.kind)) return;
  part("#given").hidden = part("#again").hidden = false;
  part("#given dl").replaceChildren(...entries(fieldsOf(job.kind), request));
  part("#again").onclick = () => prefill(job.kind, (group) => group.write(request));
  const rows = followUps(job, request);
  part("#follow-ups").hidden = !rows.length;
  part("#follow-ups ul").replaceChildren(...rows);
}

// The terms and values of all that is not at its default.
function entries(fields, values) {
  return fields.flatMap((field) => {
    const value = values?.[field.name], term = element("dt", {}, field.label);
    if (field.type === "group") return entries(field.fields, value);
    if (field.type !== "files") return isChanged(field, value) ? [term, element("dd", {}, asText(field, value))] : [];
    const files = [value ?? []].flat().map((each) =>
      element("dd", {}, namedChoice(each.source ?? each).name, element("dl", {}, ...entries(field.options ?? [], each))));
    return files.length ? [term, ...files] : [];
  });
}

// A row for each model and view file of a finished job. What that job has extracted is not extracted again.
function followUps(job, request) {
  if (job.state !== "succeeded" || !request.views) return [];
  const { data, labels, metadata, columns, seed } = request, common = { data, labels, metadata, columns, seed };
  const made = Object.entries(job.files).filter(([path]) => path.endsWith("/view.npz"));
  const models = request.models.map((model, place) => {
    const [path, artifact] = made[place], name = path.split("/")[0];
    // A repair works on the last layer, whichever one was looked at.
    return { name, viewAs: (role) => ({ name: `${role}/${name}.npz`, artifact }), toRepair: { model: { ...model, at: null } } };
  });
  const views = request.views.map((view) => ({ name: view.name, viewAs: () => view, toRepair: { view } }));
  return [...models, ...views].map(({ name, viewAs, toRepair }) => {
    const action = (text, kind, fill) => Object.assign(button(text, () => prefill(kind, fill)), { ariaLabel: `${text}: ${name}` });
    const compare = (role, place) => (group) => {
      group.controls.get("views").put(viewAs(role), place, 2);
      for (const [field, value] of Object.entries(common)) if (value) group.controls.get(field).write(value);
    };
    return element("li", {}, element("span", { class: "name" }, name),
      action("Repair", "repair", (group) => group.write({ ...common, ...toRepair })),
      action("Compare as old", "diff", compare("old", 0)),
      action("Compare as new", "diff", compare("new", 1)));
  });
}
