// Pictures come from the report's one list of them. A click on an example opens it larger.
const examples = (() => {
  const { element } = report;
  const pictures = document.getElementById("pictures").textContent.split("\n");
  const dialog = document.getElementById("enlarged");
  let neighbours = [];
  let place = 0;

  function fill(root) {
    for (const image of root.querySelectorAll("img[data-picture]")) {
      const source = pictures[image.dataset.picture];
      if (source) Object.assign(image, { loading: "lazy", src: source });
      else {
        image.closest("li").className = "name";
        image.parentNode.replaceWith(image.alt);
      }
    }
    heat.show(root);
    return root;
  }

  const shown = element("div", { "aria-live": "polite" });
  const tally = element("span", { class: "muted" });
  const step = (text, by) => Object.assign(element("button", { type: "button" }, text), { onclick: () => show(place + by) });
  dialog.append(shown, element("form", { method: "dialog" },
    step("Previous", -1), step("Next", 1), tally, element("button", {}, "Close")));

  function show(wanted) {
    place = (wanted + neighbours.length) % neighbours.length;
    const button = neighbours[place];
    const caption = button.nextElementSibling?.textContent ?? "";
    const example = element("div", {}, button.firstChild.cloneNode(true));
    shown.replaceChildren(example, element("p", {}, button.title), element("p", { class: "muted" }, button.title.endsWith(caption) ? "" : caption), ...heat.enlarged(button, example));
    tally.textContent = `${place + 1} of ${neighbours.length}`;
  }

  addEventListener("click", ({ target }) => {
    if (target === dialog) return dialog.close();
    const button = target.closest(".examples button");
    if (!button) return;
    neighbours = [...button.closest(".examples").querySelectorAll("button")];
    show(neighbours.indexOf(button));
    dialog.showModal();
  });
  dialog.addEventListener("keydown", ({ key }) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by) show(place + by);
  });

  // For a script's own lists: rows from the macro `stock`, and by name those that it lacks.
  function from(stock, rows, nameOf, feature) {
    const { content } = document.getElementById(stock);
    const item = (row) => content.querySelector(`[data-row="${row}"]`) ?? element("li", { class: "name" }, nameOf(row));
    const list = element("ul", { class: "examples", "data-of": content.firstElementChild.dataset.of }, rows.map((row) => document.importNode(item(row), true)));
    if (feature) list.dataset.heat = feature;
    return fill(element("div", {}, list));
  }

  fill(document);
  return { from };
})();
