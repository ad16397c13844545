// One job, live.
import { ask, filePath, jobPath } from "./api.js";
import { slotsOf, withSlots } from "./comparison-form.js";
import { bytes, counted, element, showError, showProblem, when } from "./dom.js";
import { compareWithOriginal, followUps, repairedFiles } from "./follow-ups.js";
import { nameOf, outcomeOf, requestOf, resultOf, titleOf, warningsOf } from "./job-summary.js";
import { prefill } from "./new-job.js";
import { asText, fieldsOf, isChanged, isKind } from "./schema.js";
import { kindWords, withoutFlags } from "./wording.js";

const card = document.getElementById("job");
const missing = document.getElementById("no-job");
const part = (selector) => card.querySelector(selector);
const hasEnded = ({ state }) => state !== "queued" && state !== "running";
const rows = new Map();
let stream = null, retry = null, shownId = null, shownState = null;

export function follow(id) {
  stream?.close();
  clearTimeout(retry);
  missing.hidden = true;
  if (id !== shownId) card.hidden = true;
  if (!id) return;
  const steps = new Map();
  const source = (stream = new EventSource(`${jobPath(id)}/events`));
  source.onmessage = ({ data }) => {
    const job = JSON.parse(data);
    for (const step of job.steps) steps.set(step.key, step);
    if (hasEnded(job)) source.close();
    show(job);
    showSteps([...steps.values()]);
  };
  source.onerror = async () => {
    source.close();
    const status = await ask("GET", jobPath(id)).then(() => 200, (refusal) => refusal.status);
    if (source !== stream || status === 401) return;
    if (status !== 404) return (retry = setTimeout(follow, 1000, id));
    card.hidden = true;
    missing.hidden = false;
  };
}

function show(job) {
  if (job.id !== shownId) {
    rows.clear();
    part("#steps ol").replaceChildren();
  } else if (!card.hidden && shownState === job.state) return;
  const arrived = card.hidden;
  [shownId, shownState] = [job.id, job.state];
  card.hidden = false;
  part("h2").textContent = job.title || job.kind;
  // A job that has succeeded gets its badge with its result, so that a regression is never green.
  showBadge(...(job.state === "succeeded" ? ["", ""] : outcomeOf(job)));
  part("#about").textContent = `${kindWords(job.kind).noun} · ${when(job.created)} · ${job.id}`;
  showProblem(card, job.error && withoutFlags(job.error));
  part("#cancel").hidden = hasEnded(job);
  part("#delete").hidden = !hasEnded(job);
  part("#report").hidden = !("report.html" in job.files);
  part("#report").href = `${jobPath(job.id)}/report`;
  part("#steps").open = job.state !== "succeeded";
  showFiles(job);
  part("#report").after(part("#again"));
  for (const each of card.querySelectorAll("#warnings, #finding, #repaired, #again, #given, #follow-ups")) each.hidden = true;
  showDetails(job).catch(complain);
  if (arrived) part("h2").focus();
  dispatchEvent(new Event("jobs-changed"));
}

const showBadge = (words, style) => Object.assign(part(".state"), { textContent: words, className: `state ${style}` });

async function showDetails(job) {
  const [request, title] = await Promise.all([requestOf(job), titleOf(job)]);
  const result = job.state === "succeeded" ? await resultOf(job).catch(complain) : null;
  if (job.id !== shownId || job.state !== shownState) return;
  part("h2").textContent = title;
  showBadge(...outcomeOf(job, result));
  if (result) showResult(job, request, result);
  if (!isKind(job.kind)) return;
  part("#given").hidden = part("#again").hidden = false;
  const fields = fieldsOf(job.kind);
  part("#given dl").replaceChildren(...(job.kind === "diff" ? entries(withSlots(fields), { ...request, ...slotsOf(request) }) : entries(fields, request)));
  part("#again").onclick = () => prefill(job.kind, (form) => form.write(request));
  fill("#follow-ups", "ul", result ? followUps(request) : []);
}

// Fills a part of the card, which is hidden while it holds nothing.
function fill(selector, list, children) {
  part(selector).hidden = !children.length;
  part(`${selector} ${list}`).replaceChildren(...children);
}

function showResult(job, request, result) {
  const warnings = warningsOf(result).map((text) => element("li", {}, element("strong", {}, "Warning: "), withoutFlags(text)));
  fill("#warnings", "ul", warnings);
  if (warnings.length) part("#warnings").append(part("#again"));
  const first = result.findings?.[0], model = result.models?.length > 1 && first?.model;
  const finding = result.conclusion ?? (model && !first.text.startsWith(`${model} `) ? `${model}: ${first.text}` : first?.text);
  Object.assign(part("#finding"), { hidden: !finding, textContent: withoutFlags(finding ?? "") });
  if (job.kind !== "repair") return;
  // A repair that keeps the old head still writes a file, which is the original under another name.
  const [offered, names] = [result.verdict !== "kept", repairedFiles(job)];
  fill("#repaired", "span", offered ? names.map((name) => download(job, name, "button", `Download ${name}`)) : []);
  part("#repaired button").onclick = () => compareWithOriginal(job, request).catch(complain);
  if (!offered) showFiles(job, names);
}

// Returns the terms and values of all that is not at its default.
function entries(fields, values) {
  return fields.flatMap((field) => {
    const value = values?.[field.name], term = element("dt", {}, field.label);
    if (field.type === "group") return entries(field.fields, value);
    if (field.type !== "files") return isChanged(field, value) ? [term, element("dd", {}, asText(field, value))] : [];
    const files = [value ?? []].flat().map((each) =>
      element("dd", {}, (each.source ?? each).name ?? nameOf(each), element("dl", {}, ...entries((each.source && field.options) ?? [], each))));
    return files.length ? [term, ...files] : [];
  });
}

const download = (job, name, style, text = name) =>
  element("a", { class: style, href: filePath(job.id, name), download: name.split("/").at(-1) }, text);

function showFiles(job, except = []) {
  const files = Object.entries(job.files).filter(([name]) => !except.includes(name));
  part("#files").open = part("#report").hidden;
  part("#files summary").textContent = counted(files.length, "file");
  fill("#files", "ul", files.map(([name, { size }]) => element("li", {}, download(job, name, "name"), element("span", { class: "muted" }, bytes(size)))));
}

const succeeded = (steps) => steps.filter(({ state }) => state === "succeeded").length;
const shareDone = ({ state, progress }) => (state === "succeeded" ? 1 : progress?.total ? progress.done / progress.total : 0);

// A sweep has thousands of steps, so those with one label share a row.
function showSteps(steps) {
  part("#steps").hidden = !steps.length;
  part("#steps summary").textContent = `${succeeded(steps).toLocaleString("en")} of ${counted(steps.length, "step")} done`;
  for (const [label, group] of Map.groupBy(steps, (step) => step.label)) {
    if (!rows.has(label)) {
      rows.set(label, element("li", {}, element("span", { class: "name" }, label), element("progress", { "aria-label": label }), element("span", { class: "muted" })));
      part("#steps ol").append(rows.get(label));
    }
    const row = rows.get(label), [, bar, note] = row.children;
    const state = ["failed", "running", "cancelled", "queued", "succeeded"].find((each) => group.some((step) => step.state === each));
    const share = group.reduce((sum, step) => sum + shareDone(step), 0) / group.length;
    row.className = state;
    bar.hidden = state !== "running";
    if (share) bar.value = share;
    note.textContent = noteOn(group, state);
  }
}

function noteOn(group, state) {
  if (state !== "succeeded") return group.length > 1 ? `${succeeded(group)} of ${group.length}` : state;
  if (group.every((step) => step.cached)) return "cached";
  return `${group.reduce((sum, step) => sum + step.seconds, 0).toFixed(1)} s`;
}

const complain = (error) => showError(card, error);

part("#cancel").addEventListener("click", () => ask("POST", `${jobPath(shownId)}/cancel`).catch(complain));
part("#delete").addEventListener("click", () => {
  if (!confirm("Delete this job? Its report goes with it.")) return;
  ask("DELETE", jobPath(shownId)).then(() => location.replace("#"), complain);
});
