// The form of a comparison. A job lists its models and its view files apart, and the form has an Old and a New slot.
import { Group } from "./controls.js";
import { button, element } from "./dom.js";
import { listOf } from "./picker.js";
import { wordsFor } from "./wording.js";

const LISTS = ["predictions", "views", "models"];
const SLOTS = ["old", "new"];

// Returns the old and the new input of a job, each as [the list that it is in, its value].
function versionsOf(job) {
  const versions = LISTS.flatMap((list) => (job[list] ?? []).map((value) => [list, value]));
  return job.view_is_new && versions[0]?.[0] !== versions[1]?.[0] ? versions.reverse() : versions;
}

export const slotsOf = (job) => Object.fromEntries(versionsOf(job).map(([, input], at) => [SLOTS[at], input]));

// Returns the fields of a comparison, with the two slots in place of the lists.
export function withSlots(fields) {
  const models = fields.find(({ name }) => name === "models");
  const slots = SLOTS.map((name) => ({ ...models, name, path: [name], ...wordsFor([name]), many: false, takesViews: true }));
  return [...slots, ...fields.filter(({ name }) => ![...LISTS, "view_is_new"].includes(name))];
}

export class ComparisonForm extends Group {
  #lists;

  constructor(fields) {
    super(withSlots(fields));
    this.#lists = LISTS.filter((list) => fields.some(({ name }) => name === list));
    const [old, next] = SLOTS.map((name) => this.controls.get(name));
    this.swapper = element("p", { class: "swap" }, button("⇅ Swap old and new", () => old.swapWith(next)));
  }

  write(job) {
    super.write(job);
    versionsOf(job).forEach((version, at) => this.put(SLOTS[at], ...version));
  }

  put(slot, list, value, note) {
    this.controls.get(slot).write(value, { list, note });
  }

  async read(send) {
    const { old, new: next, ...job } = (await super.read(send)) ?? {};
    if (!old || !next) throw new Error(`Choose the ${old ? "new" : "old"} model.`);
    const lists = this.#listsOfSlots();
    if (!lists.every((list) => this.#lists.includes(list))) throw new Error("Choose a model or a view file, and not a table.");
    if (lists[0] !== lists[1] && lists.includes("predictions")) throw new Error("Compare a table of predictions with another such table.");
    [old, next].forEach((value, at) => (job[lists[at]] ??= []).push(value));
    return lists[0] === "models" && lists[1] === "views" ? { ...job, view_is_new: true } : job;
  }

  find([name, ...rest]) {
    const slot = SLOTS.filter((_, at) => this.#listsOfSlots()[at] === name)[rest[0] ?? 0];
    return super.find(slot ? [slot, ...rest.slice(1)] : [name, ...rest]);
  }

  #listsOfSlots() {
    return SLOTS.map((name) => this.controls.get(name).choices.map(listOf)[0]);
  }
}
