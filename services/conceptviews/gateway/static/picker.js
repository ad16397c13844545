// The control for files and folders, chosen or dropped, and for models and data that are named.
import { asOneFolder, chosenFolder, dropped, fileChoice, namedChoice } from "./choices.js";
import { button, bytes, counted, element, showError, showProblem } from "./dom.js";
import { hasBucket, isPublished } from "./schema.js";

const NAMED = {
  Published: ["Published model", "or hf:timm/resnet18.a1_in1k, keras:ResNet50"],
  BucketPrefix: ["Folder of the server's bucket", "or bucket:imagenet/val"],
  embedding_model: ["Encoder on the hub", "or hf:OWNER/NAME"],
  "naming.model": ["Image-text model on the hub", "or hf:google/siglip-base-patch16-224"],
};

// Returns the list of a job that a choice belongs in, where one picker takes models, view files and tables.
export function listOf({ list, name, members }) {
  if (list || members) return list ?? "models";
  return /\.npz$/i.test(name) ? "views" : /\.(csv|tsv|xlsx|jsonl?|ndjson|parquet)$/i.test(name) ? "predictions" : "models";
}

export class Picker {
  // Each is {choice, options, node}. The row of a model that was removed keeps its options, and has no choice.
  #rows = [];
  #list = element("ul");
  #field;
  #newOptions;
  #typed;

  // `newOptions` makes the controls for one model's own options.
  constructor(field, newOptions) {
    this.#field = field;
    this.#newOptions = newOptions;
    this.label = field.label;
    this.node = element("fieldset", { class: "picker", name: field.path.join(".") }, element("legend", {}, field.label), element("small", {}, field.hint));
    this.input = this.#addChooser(field.many ? "Choose files" : "Choose a file", false);
    if (field.sources.length > 1) this.#addChooser("Choose a folder", true);
    const named = field.sources.find((source) => source === "Published" || (source === "BucketPrefix" && hasBucket));
    if (named) this.#addTyping(...(NAMED[this.node.name] ?? NAMED[named]));
    this.node.append(this.#list, element("p", { class: "problem", role: "alert", hidden: "" }));
    this.#takeDrops();
  }

  get choices() {
    return this.#rows.flatMap(({ choice }) => choice ?? []);
  }

  // Shows a job's value. `about` is added to each of its choices.
  write(value, about = {}) {
    if (this.#typed) this.#typed.value = "";
    this.#show([value ?? []].flat().map((each) => {
      const source = each.source ?? each, row = this.#row({ ...(source.chosen ?? namedChoice(source)), ...about });
      row.options?.write(each.source && each);
      return row;
    }));
  }

  async read(send) {
    this.#addTyped();
    const values = [];
    for (const { choice, options } of this.#rows.filter((row) => row.choice)) {
      const source = choice.named ?? (await send(choice));
      values.push(options ? { source, ...(await options.read(send)) } : source);
    }
    return this.#field.many ? values : values[0];
  }

  describe() {
    return this.choices.length ? [`${this.label}: ${this.choices.map(({ name }) => name).join(", ")}`] : [];
  }

  find(path) {
    const row = this.#rows.filter(({ choice }) => choice)[this.#field.many ? path.shift() : 0], found = row?.options?.find(path);
    return found?.label ? { ...found, label: `${found.label} of ${row.choice.name}` } : this;
  }

  swapWith(other) {
    const [mine, theirs] = [this.#rows, other.#rows];
    this.#show(theirs.map(({ choice, options }) => this.#row(choice, options)));
    other.#show(mine.map(({ choice, options }) => other.#row(choice, options)));
  }

  #addChooser(text, folder) {
    const input = Object.assign(element("input", { type: "file", hidden: "" }), { webkitdirectory: folder, multiple: this.#field.many });
    input.addEventListener("change", () => {
      const files = [...input.files];
      if (files.length) this.#reporting(() => this.#add(folder ? [chosenFolder(files)] : files.map(fileChoice)));
      input.value = "";
    });
    const opener = button(text, () => input.click());
    this.node.append(opener, " ", input);
    return opener;
  }

  #addTyping(label, placeholder) {
    const add = () => this.#reporting(() => this.#addTyped());
    this.#typed = element("input", { "aria-label": label, placeholder, spellcheck: false });
    this.#typed.addEventListener("keydown", (event) => event.key === "Enter" && (event.preventDefault(), add()));
    this.node.append(element("div", { class: "typed" }, this.#typed, button("Add", add)));
  }

  #addTyped() {
    const text = this.#typed?.value.trim();
    if (!text) return;
    if (this.#takesData) this.#add([namedChoice({ prefix: text.replace(/^bucket:/, "") })]);
    else {
      const names = text.split(/[\s,]+/).filter(Boolean), wrong = names.find((name) => !isPublished(name));
      if (wrong) throw new Error(`${wrong}: write a published model as hf:OWNER/NAME, timm:NAME, torchvision:NAME or keras:NAME.`);
      this.#add(names.map((model) => namedChoice({ model })));
    }
    this.#typed.value = "";
  }

  #takeDrops() {
    const box = this.node;
    box.addEventListener("dragover", () => box.classList.add("over"));
    box.addEventListener("dragleave", () => box.classList.remove("over"));
    box.addEventListener("drop", (event) => {
      box.classList.remove("over");
      if (event.target.closest(".picker") !== box) return; // It is for a model's own file.
      const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
      this.#reporting(async () => this.#add(await Promise.all(items.map(dropped))));
    });
  }

  async #reporting(work) {
    try {
      await work();
    } catch (error) {
      showError(this.node, error);
    }
  }

  #add(choices) {
    const { many, label, options } = this.#field;
    if (options && choices.some(({ file }) => file?.name === "config.json")) choices = [asOneFolder(choices)];
    const weights = options && choices.find(({ file }) => /\.safetensors$/i.test(file?.name));
    if (weights) throw new Error(`${weights.name} holds only weights. Choose its whole folder, with config.json. Or name its architecture, such as timm:resnet18, and give the file as that model's “Checkpoint”.`);
    if (!many && choices.length > 1) {
      if (!this.#takesData || choices[0].named) throw new Error(`“${label}” takes one, and you gave ${choices.length}.`);
      choices = [asOneFolder(choices)];
    }
    // A new file takes the place of the one before, and a model keeps that one's options.
    for (const choice of choices) {
      const before = many ? this.#rows.find((row) => !row.choice) : this.#rows[0], row = this.#row(choice, before?.options);
      if (before?.choice) row.node.querySelector("small").before(this.#replacing(before.choice, choice));
      this.#show(before ? this.#rows.with(this.#rows.indexOf(before), row) : [...this.#rows, row]);
    }
  }

  get #takesData() {
    return this.#field.sources.includes("BucketPrefix");
  }

  // Someone who drops one class folder after another means them all.
  #replacing(before, choice) {
    const note = element("small", { role: "status" }, `This replaces ${before.name}. `);
    if (this.#takesData && before.members && choice.members) {
      const both = [before, choice].flatMap((each) => each.parts ?? each);
      note.append(button("Keep both, as class folders", () => this.#show([this.#row(asOneFolder(both))])));
    }
    return note;
  }

  #row(choice, options = this.#newOptions?.()) {
    const hasOptions = options && !(this.#field.takesViews && choice && listOf(choice) !== "models");
    const row = { choice, options: hasOptions ? options : undefined }, name = choice?.name ?? "these options";
    const remove = Object.assign(button("×", () => this.#remove(row)), { ariaLabel: `Remove ${name}` });
    const texts = choice ? [name, amount(choice)] : ["", "The next model that you add gets these options."];
    const line = element("div", {}, element("span", { class: "name" }, texts[0]), element("span", { class: "muted" }, texts[1]), remove);
    row.node = element("li", {}, line, element("small", {}, choice?.note ?? ""));
    const share = this.#field.many ? [button("Use these for every model", () => this.#share(row))] : [];
    if (hasOptions) row.node.append(options.folded("Preprocessing, layer and class names", ...share));
    return row;
  }

  #remove(row) {
    const kept = row.choice && row.options?.describe().length ? [this.#row(null, row.options)] : [];
    this.#show(this.#rows.toSpliced(this.#rows.indexOf(row), 1, ...kept));
    this.input.focus();
  }

  // All but what tells one model from another.
  async #share({ options }) {
    const keep = (chosen) => ({ chosen }), shared = await options.read(keep);
    for (const other of this.#rows) {
      const { name, weights } = (await other.options.read(keep)) ?? {};
      other.options.write({ ...shared, name, weights });
    }
  }

  #show(rows) {
    showProblem(this.node, null);
    this.#rows = rows;
    this.#list.replaceChildren(...rows.map(({ node }) => node));
    this.node.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

function amount({ size, files, empty, members, named }) {
  if (named) return named.artifact ? `as uploaded earlier, ${bytes(size)}` : "";
  return [members && counted(files, "file"), empty && counted(empty, "empty folder"), bytes(size)].filter(Boolean).join(", ");
}

// A file that misses its box must not replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
