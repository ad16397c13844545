// The form that uploads files and starts a job.
import { ask } from "./api.js";
import { ComparisonForm } from "./comparison-form.js";
import { Group } from "./controls.js";
import { button, element, showError, showProblem } from "./dom.js";
import { fieldsOf, isKind } from "./schema.js";
import { send, standIn } from "./sending.js";
import { capital, KINDS, kindWords, withoutFlags } from "./wording.js";

const IN_FRONT = ["old", "new", "models", "model", "data", "views", "view"];
const FOR_A_TABLE = ["predictions", "columns", "threshold"];
const form = document.getElementById("new-job");
const part = (selector) => form.querySelector(selector);
// Each kind keeps what has been filled in, while another is shown.
const drafts = new Map();
let shown = null, stop = null, attempt = {};

function draftOf(kind) {
  if (!drafts.has(kind)) {
    const group = new (kind === "diff" ? ComparisonForm : Group)(fieldsOf(kind));
    const front = [...(kind === "audit" ? FOR_A_TABLE : []), ...IN_FRONT].flatMap((name) => group.controls.get(name) ?? []);
    const node = element("div", {}, ...front.map((control) => control.folded?.(control.label) ?? control.node));
    if (group.swapper) group.controls.get("old").node.after(group.swapper);
    node.append(Object.assign(group.folded("More inputs and options"), { open: !node.children.length }));
    drafts.set(kind, { group, node });
  }
  return drafts.get(kind);
}

// Returns the kind's controls. Nothing changes while a job is being sent.
export function showForm(kind = shown ?? Object.keys(KINDS).find(isKind)) {
  if (stop) return null;
  const { group, node } = draftOf(kind), words = kindWords(kind);
  if (kind !== shown) {
    shown = kind;
    part("h1").textContent = words.title;
    part("#lead").textContent = words.lead;
    part(".primary").textContent = words.button;
    part("#fields").replaceChildren(node);
    showProblem(form, null);
    if (!part("#kinds").children.length) part("#kinds").append(...Object.keys(KINDS).filter(isKind).map(kindButton));
    for (const tab of part("#kinds").children) tab.ariaPressed = tab.value === kind;
  }
  return group;
}

const kindButton = (kind) => Object.assign(button(kindWords(kind).button, () => showForm(kind)), { value: kind, ariaLabel: kindWords(kind).title });

// Lets `fill` put a finished job's values into the form, and leads the user there.
export function prefill(kind, fill) {
  const group = showForm(kind);
  if (!group) return showProblem(form, "Wait until this job has been sent, or stop it.");
  fill(group);
  showProblem(form, null);
  part("h1").focus();
}

function reporter(text) {
  part("#sending span").textContent = text;
  const report = (share) => (part("#sending progress").value = share || 0);
  report(0);
  return report;
}

function setBusy(busy) {
  stop = busy ? new AbortController() : null;
  part("#sending").hidden = !busy;
  part("#fields").inert = busy;
  part(".primary").ariaDisabled = busy;
  reporter("Starting");
}

// The same job gets the same key, so sending it again after a lost answer starts no second one.
function keyOf(job) {
  const text = JSON.stringify(job);
  if (attempt.text !== text) attempt = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  return attempt.key;
}

async function start(kind, group) {
  const limits = await ask("GET", "v1/limits");
  await ask("POST", "v1/jobs/check", { json: { kind, ...(await group.read((choice) => standIn(choice, limits))) } });
  const job = { kind, ...(await group.read((choice) => send(choice, reporter, stop.signal))) };
  stop.signal.throwIfAborted();
  location.hash = (await ask("POST", "v1/jobs", { json: job, headers: { "Idempotency-Key": keyOf(job) } })).id;
  // Files may change on disk from here on, so the next job chooses its own.
  group.write({});
  attempt = {};
}

// The server names a field by its path, as in "models.0.preprocessing.mean: ...".
function explain(message, group) {
  const faulty = [];
  const text = message.replace(/(?<=^|; )([a-z][\w.]*): (Input should)?/g, (whole, path, should) => {
    const control = group.find(path.split("."));
    if (!control.label || !/^[a-z_]+(\.([a-z_]+|\d+))*$/.test(path)) return whole;
    faulty.push(control.input ?? control.node.querySelector("input, select"));
    return `${control.label}: ${should ? "this should" : ""}`;
  });
  showProblem(form, capital(withoutFlags([...new Set(text.split("; "))].join("; "))));
  for (const input of faulty) {
    if (input.tagName !== "BUTTON") input.ariaInvalid = true;
    for (let above = input; (above = above.parentElement.closest("details")); ) above.open = true;
  }
  faulty[0]?.focus();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (stop) return;
  showProblem(form, null);
  for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
  const { group } = draftOf(shown);
  setBusy(true);
  const error = await start(shown, group).then(() => null, (error) => !stop.signal.aborted && error);
  setBusy(false);
  if (error?.status === 422) explain(error.message, group);
  else if (error) showError(form, error);
});
// The second half of a double click is no second job, and no wish to stop the first.
form.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".primary, #sending")) event.preventDefault(), event.stopPropagation();
}, { capture: true });
part("#sending button").addEventListener("click", () => stop.abort());
addEventListener("beforeunload", (event) => stop && event.preventDefault());
