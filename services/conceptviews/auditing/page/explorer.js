// Steps through the concept lattice of a model's objects. A concept is named by the attributes chosen.
(() => {
  const { element } = report;
  const SHOWN = 12;
  const FEWEST = 5;
  const count = (value) => value.toLocaleString("en");

  function explorer(root) {
    const prefix = root.dataset.explorer;
    const data = report.data(`${prefix}-data`);
    const names = Object.values(data.attributes).flat();
    const shown = names.map((name) => (Object.hasOwn(data.suggested, name) ? `${name} (“${data.suggested[name]}”?)` : name));
    const [start, place] = [root.querySelector("select"), root.lastElementChild];
    const stocked = new Set([...document.getElementById(`${prefix}-stock`).content.querySelectorAll("[data-row]")].map((item) => Number(item.dataset.row)));
    const extentOf = (chosen) => [...data.rows.keys()].filter((at) => chosen.every((each) => data.intents[at].includes(each)));
    const errorsOf = (extent) => extent.reduce((sum, at) => sum + data.wrong[at], 0);
    const rateOf = (extent) => `${Math.round((100 * errorsOf(extent)) / extent.length)}%`;
    const inWords = (chosen) => chosen.map((each) => shown[each]).join(" and ") || `all ${data.noun}s`;

    function steps(heading, choices) {
      const row = ([text, chosen, extent]) => element("tr", {},
        element("th", { scope: "row" }, Object.assign(element("button", { type: "button" }, text), { onclick: () => go(chosen) })),
        ...[count(extent.length), rateOf(extent)].map((figure) => element("td", { class: "num" }, figure)));
      const head = element("tr", {}, element("th", {}, heading), element("th", { class: "num" }, "Size"), element("th", { class: "num" }, "Wrong"));
      const table = element("table", { class: "sortable" }, element("thead", {}, head), element("tbody", {}, choices.map(row)));
      return choices.length ? [element("div", {}, table)] : [];
    }

    function members(heading, extent) {
      const rows = extent.map((at) => data.rows[at]).filter((row) => data.names || stocked.has(row)).slice(0, SHOWN);
      const nameOf = (row) => data.names[data.rows.indexOf(row)];
      const title = element("h4", {}, `${heading}: ${count(rows.length)} of ${count(extent.length)}`);
      return rows.length ? [title, examples.from(`${prefix}-stock`, rows, nameOf)] : [];
    }

    function show(state) {
      const chosen = JSON.parse(state);
      const extent = extentOf(chosen);
      const within = Map.groupBy(extent.flatMap((at) => data.intents[at].map((each) => [each, at])), ([each]) => each);
      const parts = [...within].map(([each, pairs]) => [each, pairs.map(([, at]) => at)]);
      const implied = parts.filter(([each, part]) => part.length === extent.length && !chosen.includes(each)).map(([each]) => each);
      const usual = errorsOf(extent) / extent.length;
      const excess = (part) => (errorsOf(part) - part.length * usual) / Math.sqrt(part.length);
      const narrower = parts.filter(([, part]) => part.length >= FEWEST && part.length < extent.length)
        .map(([each, part]) => [shown[each], [...chosen, each], part, excess(part)]).sort((a, b) => b[3] - a[3]);
      const wider = chosen.map((each) => chosen.filter((other) => other !== each)).map((rest) => [inWords(rest), rest, extentOf(rest)]);
      start.value = chosen.length === 1 ? chosen[0] : "";
      place.replaceChildren(
        element("h3", {}, inWords(chosen)),
        element("p", { class: "lead" }, extent.length ? `The model is wrong on ${count(errorsOf(extent))} of these ${count(extent.length)} (${rateOf(extent)}).` : "The sample has none of these.",
          implied.length ? ` For all of them, ${inWords(implied)}.` : ""),
        element("div", { class: "columns" }, ...steps("Wider", wider), ...steps(`Narrower, down to ${FEWEST} ${data.noun}s`, narrower)),
        ...members("Errors", extent.filter((at) => data.wrong[at])),
        ...members("Right answers", extent.filter((at) => !data.wrong[at])));
      place.querySelectorAll("table").forEach((table) => report.enhance(table));
    }

    let numbered = 0;
    for (const [label, kind] of Object.entries(data.attributes)) {
      start.append(element("optgroup", { label }, kind.map(() => new Option(shown[numbered], numbered++))));
    }
    show("[]");
    const choose = report.remember(prefix, "[]", show);
    function go(chosen) {
      history.pushState(history.state, "");
      choose(JSON.stringify(chosen));
      place.focus({ preventScroll: true });
      root.scrollIntoView();
    }
    start.addEventListener("change", () => choose(`[${start.value}]`));
    addEventListener("click", ({ target }) => {
      const link = target.closest(`a[href="#${prefix}"][data-explore]`);
      if (link) choose(JSON.stringify(JSON.parse(link.dataset.explore).map((name) => names.indexOf(name))));
    });
  }

  document.querySelectorAll("[data-explorer]").forEach(explorer);
})();
