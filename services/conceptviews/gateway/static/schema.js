// The fields of each kind of job, from the server's OpenAPI document.
// A field is {path, label, hint, type, ...}, where the type is group, files, choice, switch, lines, pairs or text.
import { ask } from "./api.js";
import { wordsFor } from "./wording.js";

const NOT_ASKED = ["kind", "trust", "source"];
let schemas = null;
export let hasBucket = false;

export async function loadSchemas() {
  if (schemas) return;
  const [api, limits] = await Promise.all([ask("GET", "openapi.json"), ask("GET", "v1/limits")]);
  [schemas, hasBucket] = [api.components.schemas, limits.has_bucket];
}

const nameOf = (schema) => schema.$ref?.split("/").at(-1);
const alternatives = (schema) => (schema.anyOf ?? [schema]).filter(({ type }) => type !== "null");
const jobSchema = (kind) => Object.values(schemas).find(({ properties }) => properties?.kind?.const === kind);

export const isKind = (kind) => Boolean(jobSchema(kind));
export const fieldsOf = (kind) => fieldsIn(jobSchema(kind), []);
export const isPublished = (name) => new RegExp(schemas.Published.properties.model.pattern).test(name);

function fieldsIn({ properties }, above) {
  return Object.entries(properties).filter(([name]) => !NOT_ASKED.includes(name)).map(([name, schema]) => {
    const path = [...above, name];
    return { name, path, ...wordsFor(path), initial: schema.default ?? null, ...typeOf(schema, path) };
  });
}

function typeOf(schema, path) {
  const [first, ...others] = alternatives(schema);
  const many = first.type === "array", members = alternatives(many ? (first.items ?? {}) : schema);
  const record = schemas[nameOf(members[0])];
  // A model is a source with options of its own.
  const source = record?.properties?.source, sources = (source ? alternatives(source) : members).map(nameOf);
  if (sources.includes("Upload")) return { type: "files", many, sources, options: source && fieldsIn(record, path) };
  if (record?.properties) return { type: "group", fields: fieldsIn(record, path) };
  if (first.enum && !others.length) return { type: "choice", choices: first.enum };
  if (first.type === "boolean") return { type: "switch" };
  if (many && first.items?.prefixItems) return { type: "pairs" };
  // The server reads a few numbers, such as a mean, from the text that people type.
  return { type: many && first.items && first.items.type !== "number" ? "lines" : "text" };
}

export function asText({ type }, value) {
  if (value === null || value === undefined) return "";
  if (type === "switch") return value ? "yes" : "no";
  if (type === "pairs") return value.map((pair) => pair.join(" vs ")).join("\n");
  return Array.isArray(value) ? value.join(type === "lines" ? "\n" : ", ") : String(value);
}

export const isChanged = (field, value) => !["", asText(field, field.initial)].includes(asText(field, value));
