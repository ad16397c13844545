// What tells a job from others, and what came of it. The list of jobs and a job's own card share these.
import { ask, jobPath } from "./api.js";
import { namedChoice } from "./choices.js";
import { slotsOf } from "./comparison-form.js";
import { counted } from "./dom.js";
import { asText, fieldsOf, isChanged, isKind } from "./schema.js";
import { VERDICTS } from "./wording.js";

const answers = new Map();

// Neither a job's request nor its result ever changes.
function askOnce(path) {
  if (!answers.has(path)) answers.set(path, ask("GET", path).catch((refusal) => (answers.delete(path), Promise.reject(refusal))));
  return answers.get(path);
}

export const requestOf = (job) => askOnce(`${jobPath(job.id)}/request`);
export const resultOf = (job) => askOnce(`${jobPath(job.id)}/result`);
export const nameOf = (input) => namedChoice(input.source ?? input).name;

function changedOptions(fields, values) {
  return fields.flatMap((field) => {
    const value = values?.[field.name];
    if (field.type === "group") return changedOptions(field.fields, value);
    if (field.type === "files") return [value ?? []].flat().flatMap((each) => changedOptions(field.options ?? [], each));
    return field.name !== "view_is_new" && isChanged(field, value) ? `${field.label}: ${asText(field, value).replaceAll("\n", ", ")}` : [];
  });
}

// Two files of one name are told apart by their paths.
function oldAndNew(inputs) {
  const names = inputs.map(nameOf);
  return (names[0] === names[1] ? inputs.map((each, at) => (each.source ?? each).name ?? names[at]) : names).join(" → ");
}

// A rerun has the same inputs, so its options belong in its title.
export async function titleOf(job) {
  if (!isKind(job.kind)) return job.title || job.kind;
  const request = await requestOf(job);
  const inputs = job.kind === "diff" ? oldAndNew(Object.values(slotsOf(request))) : job.title || job.kind;
  return [inputs, ...new Set(changedOptions(fieldsOf(job.kind), request))].join(" · ");
}

// The warnings that open the job's report.
export function warningsOf(result) {
  if (result.opening_warnings) return result.opening_warnings.map(({ model, text }) => (model && result.models.length > 1 ? `${model}: ${text}` : text));
  const general = (result.warnings ?? []).map(({ message }) => message);
  const ofModels = (result.models ?? []).flatMap(({ name, warnings = [] }) =>
    warnings.filter(({ message }) => !general.some((each) => each.endsWith(message))).map(({ message }) => `${name}: ${message}`));
  return [...general, ...ofModels];
}

// Returns the words and the style of a job's badge. "Succeeded" would say only that the job ran.
export function outcomeOf(job, result) {
  if (!result) return [job.state, job.state];
  const [words, style] = VERDICTS[result.changes?.verdict ?? result.verdict] ?? [job.state, job.state];
  const warnings = warningsOf(result).length;
  return warnings ? [`${words}, ${counted(warnings, "warning")}`, style === "failed" ? style : "warned"] : [words, style];
}
