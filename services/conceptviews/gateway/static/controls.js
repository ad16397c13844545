// The controls for a list of fields. Each has a `node`, can `write` a job's value and `read` one back, can `describe`
// what is set in it, and can `find` the control that a path leads to. What is left empty is not sent, so it has its default.
import { element } from "./dom.js";
import { Picker } from "./picker.js";
import { asText, isChanged } from "./schema.js";

let hints = 0;

class Input {
  constructor(field) {
    this.field = field;
    this.label = field.label;
    this.input = inputFor(field);
    this.input.name = field.path.join(".");
    this.node = element("div", { class: `field ${field.type}` }, element("label", {}, element("span", {}, field.label), this.input));
    if (field.hint) {
      const id = `hint-${++hints}`;
      this.input.setAttribute("aria-describedby", id);
      this.node.append(element("small", { id }, field.hint));
    }
  }

  write(value) {
    if (this.field.type === "switch") this.input.checked = value ?? this.field.initial;
    else this.input.value = isChanged(this.field, value) ? asText(this.field, value) : "";
    this.input.dispatchEvent(new Event("input", { bubbles: true }));
  }

  read() {
    const { type } = this.field, text = this.input.value.trim();
    if (type === "switch") return this.input.checked === Boolean(this.field.initial) ? undefined : this.input.checked;
    if (!text) return undefined;
    const lines = text.split("\n").map((line) => line.trim()).filter(Boolean);
    return type === "pairs" ? lines.map((line) => line.split(/\s+vs\.?\s+/)) : type === "lines" ? lines : text;
  }

  describe() {
    const value = this.read();
    return value === undefined ? [] : [`${this.label}: ${asText(this.field, value).replaceAll("\n", ", ")}`];
  }

  find() {
    return this;
  }
}

function inputFor(field) {
  const initial = asText(field, field.initial);
  if (field.type === "switch") return Object.assign(element("input", { type: "checkbox" }), { checked: field.initial });
  if (field.type === "choice") {
    const others = field.choices.filter((choice) => choice !== initial).map((choice) => element("option", {}, choice));
    return element("select", {}, element("option", { value: "" }, initial || "default"), ...others);
  }
  return element(field.type === "text" ? "input" : "textarea", { placeholder: initial, spellcheck: false });
}

export class Group {
  constructor(fields, { label, hint } = {}) {
    this.label = label;
    const rank = ({ type }) => ({ files: 0, group: 2 })[type] ?? 1;
    this.controls = new Map(fields.toSorted((a, b) => rank(a) - rank(b)).map((field) => [field.name, controlFor(field)]));
    this.node = element(label ? "fieldset" : "div", { class: "options" });
    if (label) this.node.append(element("legend", {}, label));
    if (hint) this.node.append(element("small", {}, hint));
    this.node.append(...[...this.controls.values()].map(({ node }) => node));
  }

  write(values) {
    for (const [name, control] of this.controls) control.write(values?.[name]);
  }

  // `send` turns a chosen file into what a job names it by.
  async read(send) {
    const values = {};
    for (const [name, control] of this.controls) values[name] = await control.read(send);
    return Object.values(values).some((value) => value !== undefined) ? values : undefined;
  }

  // A control may have been moved out of the group, to the front of the form.
  describe() {
    return [...this.controls.values()].filter(({ node }) => this.node.contains(node)).flatMap((control) => control.describe());
  }

  find([name, ...rest]) {
    return this.controls.get(name)?.find(rest) ?? this;
  }

  // Returns the group as a section that can be closed, and that then still shows what is set in it.
  folded(title, ...more) {
    const set = element("small", { class: "set" });
    const fold = element("details", {}, element("summary", {}, element("span", {}, title), set), this.node, ...more);
    const update = () => (set.textContent = this.describe().join(" · "));
    fold.addEventListener("input", update);
    update();
    return fold;
  }
}

function controlFor(field) {
  if (field.type === "group") return new Group(field.fields, field);
  return field.type === "files" ? new Picker(field, field.options && (() => new Group(field.options))) : new Input(field);
}
