// Line diagrams: choosing a node shows its extent and intent, and lights its filter and ideal.
for (const [place, figure] of document.querySelectorAll(".line-diagram").entries()) {
  const { headings, concepts } = JSON.parse(figure.querySelector("script").textContent);
  const svg = figure.querySelector("svg");
  const nodes = [...svg.querySelectorAll(".node")];
  const edges = [...svg.querySelectorAll(".edge")];
  const drawing = figure.querySelector(".drawing");
  const panel = figure.querySelector(".concept");
  const hint = panel.firstElementChild;
  let chosen = null;

  const light = (start, from, to, mark) => {
    const reached = new Set([String(start)]);
    for (const node of reached) {
      for (const edge of edges.filter((each) => each.dataset[from] === node)) {
        edge.classList.add(mark);
        nodes[edge.dataset[to]].classList.add(mark);
        reached.add(edge.dataset[to]);
      }
    }
  };

  const describe = ([size, introduced, names], side) => {
    const listed = names.flatMap((name, at) => [at ? ", " : "", at < introduced ? report.element("b", {}, name) : name]);
    const more = size > names.length ? ` and ${(size - names.length).toLocaleString("en")} more` : "";
    const heading = `${["Extent", "Intent"][side]}: ${headings[side].toLowerCase()} (${size.toLocaleString("en")})`;
    return report.element("div", {}, report.element("h4", {}, heading), report.element("p", {}, size ? listed : "none", more));
  };

  const remember = report.remember(`diagram-${place}`, "", (at) => {
    chosen = at ? nodes[at] : null;
    for (const each of [...nodes, ...edges]) each.classList.remove("chosen", "filter", "ideal");
    svg.classList.toggle("has-choice", chosen !== null);
    if (chosen === null) return panel.replaceChildren(hint);
    chosen.classList.add("chosen");
    light(chosen.dataset.node, "lower", "upper", "filter");
    light(chosen.dataset.node, "upper", "lower", "ideal");
    panel.replaceChildren(...concepts[chosen.dataset.node].map(describe));
    drawing.scrollTop += chosen.getBoundingClientRect().top - drawing.getBoundingClientRect().top - drawing.clientHeight / 2;
  });

  // The concept stands under the drawing, which shrinks to leave it room, so it never covers a node.
  const choose = (node) => {
    remember(node && node !== chosen ? node.dataset.node : "");
    for (const each of chosen ? [figure, chosen] : []) each.scrollIntoView({ block: "nearest", inline: "nearest" });
  };

  svg.setAttribute("role", "group");
  for (const node of nodes) {
    node.setAttribute("tabindex", "0");
    node.setAttribute("role", "button");
  }
  svg.addEventListener("click", (event) => choose(event.target.closest(".node")));
  svg.addEventListener("keydown", (event) => {
    if (!["Enter", " ", "Escape"].includes(event.key)) return;
    event.preventDefault();
    choose(event.key === "Escape" ? null : event.target.closest(".node"));
  });
}
