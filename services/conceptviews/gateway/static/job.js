// One job, live.
import { ask, jobPath } from "./api.js";
import { bytes, counted, element, showProblem, when } from "./dom.js";
import { showRequest } from "./job-request.js";
import { withoutFlags } from "./wording.js";

const card = document.getElementById("job");
const missing = document.getElementById("no-job");
const part = (selector) => card.querySelector(selector);
const hasEnded = ({ state }) => state !== "queued" && state !== "running";
const LARGEST_RESULT_TO_READ = 5e6;
const rows = new Map();
let stream = null, retry = null, shownId = null;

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
  } else if (!card.hidden && part(".state").textContent === job.state) return;
  const arrived = card.hidden;
  shownId = job.id;
  card.hidden = false;
  part("h2").textContent = job.title || job.kind;
  part(".state").textContent = job.state;
  part(".state").className = `state ${job.state}`;
  part("#about").textContent = `${job.kind} · ${when(job.created)} · ${job.id}`;
  showProblem(card, job.error && withoutFlags(job.error));
  part("#cancel").hidden = hasEnded(job);
  part("#delete").hidden = !hasEnded(job);
  part("#report").hidden = !("report.html" in job.files);
  part("#report").href = `${jobPath(job.id)}/report`;
  part("#steps").open = job.state !== "succeeded";
  showFiles(job);
  showFinding(job).catch(complain);
  showRequest(job).catch(complain);
  if (arrived) part("h2").focus();
  dispatchEvent(new Event("jobs-changed"));
}

// "Succeeded" says only that the job ran, also of a comparison that found a regression.
async function showFinding({ id, files }) {
  const line = part("#finding"), result = files["result.json"];
  line.hidden = true;
  if (!result || result.size > LARGEST_RESULT_TO_READ) return;
  const first = (await ask("GET", `${jobPath(id)}/result`))?.findings?.[0];
  if (!first || id !== shownId) return;
  line.textContent = first.model ? `${first.model}: ${first.text}` : first.text;
  line.hidden = false;
}

function showFiles(job) {
  const files = Object.entries(job.files);
  part("#files").hidden = !files.length;
  part("#files").open = part("#report").hidden;
  part("#files summary").textContent = counted(files.length, "file");
  part("#files ul").replaceChildren(...files.map(([name, { size }]) => {
    const href = `${jobPath(job.id)}/files/${name.split("/").map(encodeURIComponent).join("/")}`;
    const link = element("a", { class: "name", href, download: name.split("/").at(-1) }, name);
    return element("li", {}, link, element("span", { class: "muted" }, bytes(size)));
  }));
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

const complain = (refusal) => showProblem(card, refusal.message);

part("#cancel").addEventListener("click", () => ask("POST", `${jobPath(shownId)}/cancel`).catch(complain));
part("#delete").addEventListener("click", () => {
  if (!confirm("Delete this job? Its report goes with it.")) return;
  ask("DELETE", jobPath(shownId)).then(() => location.replace("#"), complain);
});
