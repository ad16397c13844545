// The control for files and folders, chosen or dropped, and for models and data that are named.
import { asOneFolder, chosenFolder, dropped, fileChoice, namedChoice } from "./choices.js";
import { button, bytes, counted, element, showProblem } from "./dom.js";
import { isPublished } from "./schema.js";

const NAMED = {
  Published: ["Published model", "or hf:timm/resnet18.a1_in1k, keras:ResNet50"],
  BucketPrefix: ["Folder of the server's bucket", "or bucket:imagenet/val"],
  "naming.model": ["Image-text model on the hub", "or hf:google/siglip-base-patch16-224"],
};

export class Picker {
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
    for (const source of field.sources) if (source in NAMED) this.#addTyping(...(NAMED[this.node.name] ?? NAMED[source]));
    this.node.append(this.#list, element("p", { class: "problem", role: "alert", hidden: "" }));
    this.#takeDrops();
  }

  write(value) {
    this.#show([]);
    if (this.#typed) this.#typed.value = "";
    for (const each of [value ?? []].flat()) this.put(each);
  }

  // Adds a job's value. Where there are `most` already, it takes the place of another.
  put(value, place = this.#rows.length, most = Infinity) {
    const row = this.#row(value.chosen ?? namedChoice(value.source ?? value));
    row.options?.write(value.source && value);
    this.#show(this.#field.many ? this.#rows.toSpliced(place, this.#rows.length < most ? 0 : 1, row) : [row]);
  }

  async read(send) {
    this.#addTyped();
    const values = [];
    for (const { choice, options } of this.#rows) {
      const source = choice.named ?? (await send(choice));
      values.push(options ? { source, ...(await options.read(send)) } : source);
    }
    return this.#field.many ? values : values[0];
  }

  find(path) {
    const row = this.#rows[this.#field.many ? path.shift() : 0], found = row?.options?.find(path);
    return found?.label ? { ...found, label: `${found.label} of ${row.choice.name}` } : this;
  }

  #addChooser(text, folder) {
    const input = Object.assign(element("input", { type: "file", hidden: "" }), { webkitdirectory: folder, multiple: this.#field.many });
    input.addEventListener("change", () => {
      const files = [...input.files];
      if (files.length) this.#add(folder ? [chosenFolder(files)] : files.map(fileChoice));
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
    if (this.#field.sources.includes("BucketPrefix")) this.#add([namedChoice({ prefix: text.replace(/^bucket:/, "") })]);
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
      showProblem(this.node, error.message);
    }
  }

  #add(choices) {
    const { many, sources, label } = this.#field;
    if (!many && choices.length > 1) {
      if (!sources.includes("BucketPrefix") || choices[0].named) throw new Error(`“${label}” takes one, and you gave ${choices.length}.`);
      choices = [asOneFolder(choices)];
    }
    if (choices.length) this.#show([...(many ? this.#rows : []), ...choices.map((choice) => this.#row(choice))]);
  }

  #row(choice) {
    const row = { choice, options: this.#newOptions?.() };
    const remove = button("×", () => (this.#show(this.#rows.filter((other) => other !== row)), this.input.focus()));
    remove.ariaLabel = `Remove ${choice.name}`;
    const line = element("div", {}, element("span", { class: "name" }, choice.name), element("span", { class: "muted" }, amount(choice)), remove);
    row.node = element("li", {}, line, element("small", {}, choice.note ?? ""));
    if (row.options) {
      const share = this.#field.many ? [button("Use these for every model", () => this.#share(row))] : [];
      row.node.append(element("details", {}, element("summary", {}, "Preprocessing, layer and class names"), row.options.node, ...share));
    }
    return row;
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
