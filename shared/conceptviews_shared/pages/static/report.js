// What every script of a report builds on: elements, data, and state that Back and a reload restore.
const report = (() => {
  // Children are nodes or text, never markup, so users' names stay text.
  function element(tag, attributes = {}, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children.flat());
    return node;
  }

  const data = (id) => JSON.parse(document.getElementById(id).textContent);

  // The state lies in the browser's history, since a server's sandbox allows a report no storage.
  const restored = history.state !== null;
  const controls = new Map();
  let values = { ...history.state };
  const save = () => history.replaceState(values, "");

  // Gives the setter of a text or number. `apply` shows a value, and the page starts out showing `initial`.
  function remember(key, initial, apply) {
    controls.set(key, (value = initial) => apply(value));
    if (key in values) apply(values[key]);
    return (value) => {
      if ((values[key] ?? initial) === value) return;
      values[key] = value;
      save();
      apply(value);
    };
  }

  // A new entry of the history has no state, and takes over the present one.
  addEventListener("popstate", ({ state }) => {
    const before = values;
    values = { ...(state ?? before), theme: before.theme };
    save();
    for (const [key, apply] of controls) if (values[key] !== before[key]) apply(values[key]);
  });
  save();

  // Every field with an id is remembered, once the sections' scripts are listening to it.
  addEventListener("DOMContentLoaded", () => {
    for (const field of document.querySelectorAll(":is(select, input)[id]")) {
      field.autocomplete = "off";
      const set = remember(field.id, field.value, (value) => {
        if (field.value === value) return;
        field.value = value;
        for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind));
      });
      field.addEventListener("input", () => set(field.value));
    }
  });

  const root = document.documentElement;
  const setTheme = remember("theme", "", (theme) => (root.dataset.theme = theme));
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    setTheme(dark ? "light" : "dark");
  });

  return { element, data, remember, restored };
})();
