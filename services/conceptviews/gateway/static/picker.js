// A box that collects files and folders, chosen or dropped.
// A choice is {name, size, file} or, for a folder, {name, size, members: [{path, file}]}.
import { bytes, counted, element } from "./dom.js";

const fileChoice = (file) => ({ name: file.name, size: file.size, file });

function folderChoice(name, found) {
  // Sorted, so that the same folder is the same upload. Hidden files may be private, and are never sent.
  const members = found.filter(({ path }) => !/(^|\/)\./.test(path)).sort((a, b) => (a.path < b.path ? -1 : 1));
  return { name, size: members.reduce((sum, { file }) => sum + file.size, 0), members };
}

function chosenFolder(files) {
  const name = files[0].webkitRelativePath.split("/")[0];
  return folderChoice(name, files.map((file) => ({ path: file.webkitRelativePath.slice(name.length + 1), file })));
}

const promised = (call) => new Promise(call);

async function membersOf(folder, above = "") {
  const reader = folder.createReader(), members = [];
  for (let entries; (entries = await promised(reader.readEntries.bind(reader))).length; ) {
    for (const entry of entries) {
      const path = above + entry.name;
      members.push(entry.isFile ? { path, file: await promised(entry.file.bind(entry)) } : await membersOf(entry, `${path}/`));
    }
  }
  return members.flat();
}

// A dropped item can be read only during its event, so nothing is awaited before both calls.
async function dropped(item) {
  const entry = item.webkitGetAsEntry(), file = item.getAsFile();
  return entry?.isDirectory ? folderChoice(entry.name, await membersOf(entry)) : fileChoice(file);
}

export class Picker {
  choices = [];
  #list = element("ul");
  #single;

  constructor(box) {
    this.#single = "single" in box.dataset;
    box.append(this.#list);
    for (const button of box.querySelectorAll("[data-pick]")) {
      const input = element("input", { type: "file", hidden: "" });
      input.webkitdirectory = button.dataset.pick === "folder";
      input.multiple = !this.#single;
      input.addEventListener("change", () => {
        const files = [...input.files];
        if (files.length) this.#add(input.webkitdirectory ? [chosenFolder(files)] : files.map(fileChoice));
        input.value = "";
      });
      button.addEventListener("click", () => input.click());
      box.append(input);
    }
    box.addEventListener("dragover", () => box.classList.add("over"));
    box.addEventListener("dragleave", () => box.classList.remove("over"));
    box.addEventListener("drop", async ({ dataTransfer }) => {
      box.classList.remove("over");
      const items = [...dataTransfer.items].filter(({ kind }) => kind === "file");
      this.#add(await Promise.all(items.map(dropped)));
    });
  }

  #add(choices) {
    const all = [...this.choices, ...choices];
    this.#show(this.#single ? all.slice(-1) : all);
  }

  #show(choices) {
    this.choices = choices;
    this.#list.replaceChildren(...choices.map((choice) => {
      const remove = element("button", { type: "button", "aria-label": `Remove ${choice.name}` }, "×");
      remove.addEventListener("click", () => this.#show(choices.filter((other) => other !== choice)));
      const amount = (choice.members ? `${counted(choice.members.length, "file")}, ` : "") + bytes(choice.size);
      return element("li", {}, element("span", { class: "name" }, choice.name), element("span", { class: "muted" }, amount), remove);
    }));
  }
}

// A file that misses its box must not replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
