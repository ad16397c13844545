// Steps through the concept lattice of a model's rows. A set is named by its attributes, in the address too.
(() => {
  const { element, count, percent } = report;
  const SHOWN = 12;
  const FEWEST = 5;
  const button = (text, onclick) => Object.assign(element("button", { type: "button" }, text), { onclick });

  // A leading apostrophe keeps a spreadsheet from taking a name for a formula.
  const cell = (text) => `"${text.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
  function download(name, table) {
    const file = new Blob(["\ufeff", ...table.map((row) => `${row.map(cell)}\r\n`)], { type: "text/csv" });
    const link = element("a", { href: URL.createObjectURL(file), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  function explorer(root) {
    const prefix = root.dataset.explorer, stock = `${prefix}-stock`;
    const data = report.data(`${prefix}-data`);
    const names = Object.values(data.attributes).flat();
    const shown = names.map((name) => (Object.hasOwn(data.suggested, name) ? `${name} (“${data.suggested[name]}”?)` : name));
    const metadata = new Set((data.attributes.Metadata ?? []).map((name) => names.indexOf(name)));
    const [start, place] = [root.querySelector("select"), root.lastElementChild];
    const stocked = new Set([...document.getElementById(stock).content.querySelectorAll("[data-row]")].map((item) => Number(item.dataset.row)));
    const extentOf = (chosen) => [...data.rows.keys()].filter((at) => chosen.every((each) => data.intents[at].includes(each)));
    const isWrong = (at) => data.labels[at] !== data.predictions[at];
    const errorsOf = (extent) => extent.filter(isWrong).length;
    const rateOf = (extent) => (extent.length ? percent(errorsOf(extent) / extent.length) : "–");
    const inWords = (chosen) => chosen.map((each) => shown[each]).join(" and ") || `all ${data.noun}s`;
    const nameOf = (at) => data.names?.[at] ?? String(data.rows[at]);
    const answers = (at) => [data.classes[data.labels[at]], data.classes[data.predictions[at]]];
    const address = (chosen) => JSON.stringify(chosen.map((each) => names[each]));

    function steps(heading, choices) {
      const pictures = (added) => (Object.hasOwn(data.strongest, added) ? [examples.from(stock, data.strongest[added], String)] : []);
      const row = ({ text, chosen, extent, added }) => element("tr", {},
        element("th", { scope: "row" }, button(text, () => go(chosen)), ...pictures(added)),
        ...[count(extent.length), rateOf(extent)].map((figure) => element("td", { class: "num" }, figure)));
      const head = element("tr", {}, element("th", {}, heading), element("th", { class: "num" }, "Size"), element("th", { class: "num" }, "Wrong"));
      const table = element("table", { class: "sortable" }, element("thead", {}, head), element("tbody", {}, choices.map(row)));
      return choices.length ? [element("div", {}, table)] : [];
    }

    // Those with a picture or a text come first. The others are told by their name and their metadata.
    function members(heading, extent) {
      const isStocked = (at) => stocked.has(data.rows[at]);
      const some = extent.toSorted((a, b) => isStocked(b) - isStocked(a)).slice(0, SHOWN);
      const list = examples.from(stock, some.map((at) => data.rows[at]), (row) => (data.names ? "" : "row ") + nameOf(data.rows.indexOf(row)));
      list.querySelectorAll("li").forEach((item, position) => {
        const at = some[position], [label, predicted] = answers(at);
        const values = isStocked(at) ? [] : data.intents[at].filter((each) => metadata.has(each)).map((each) => names[each]);
        item.append(" ", element("small", {}, [`labelled ${label}, predicted ${predicted}`, ...values].join("; ")));
      });
      return some.length ? [element("h4", {}, `${heading}: ${count(some.length)} of ${count(extent.length)}`), list] : [];
    }

    function show(state) {
      const chosen = JSON.parse(state).map((name) => names.indexOf(name));
      if (chosen.includes(-1)) throw new RangeError("the address names a set of another report");
      const extent = extentOf(chosen), parts = names.map(() => []);
      for (const at of extent) for (const each of data.intents[at]) parts[each].push(at);
      const implied = [...parts.keys()].filter((each) => extent.length && parts[each].length === extent.length && !chosen.includes(each));
      const usual = errorsOf(extent) / extent.length;
      const excess = parts.map((part) => (errorsOf(part) - part.length * usual) / Math.sqrt(part.length));
      const narrower = [...parts.keys()].filter((each) => parts[each].length >= FEWEST && parts[each].length < extent.length)
        .sort((a, b) => excess[b] - excess[a])
        .map((each) => ({ text: shown[each], chosen: [...chosen, each], extent: parts[each], added: names[each] }));
      const wider = chosen.map((each) => chosen.filter((other) => other !== each))
        .map((rest) => ({ text: inWords(rest), chosen: rest, extent: extentOf(rest) }));
      const save = () => download("members.csv", [["object", "label", "predicted"], ...extent.map((at) => [nameOf(at), ...answers(at)])]);
      start.value = chosen.length === 1 ? chosen[0] : "";
      place.replaceChildren(
        element("h3", {}, inWords(chosen)),
        element("p", { class: "lead" }, extent.length ? `The model is wrong on ${count(errorsOf(extent))} of these ${count(extent.length)} (${rateOf(extent)}).` : "The sample has none of these.",
          implied.length ? ` For all of them, ${inWords(implied)}.` : ""),
        element("p", { class: "download" }, button(`Download ${data.isSample ? "the sample's" : "all"} ${count(extent.length)} as CSV`, save)),
        element("div", { class: "columns" }, ...steps("Wider", wider), ...steps(`Narrower, down to ${FEWEST} ${data.noun}s`, narrower)),
        ...members("Errors", extent.filter(isWrong)),
        ...members("Right answers", extent.filter((at) => !isWrong(at))));
      place.querySelectorAll("table").forEach((table) => report.enhance(table));
    }

    let numbered = 0;
    for (const [label, kind] of Object.entries(data.attributes)) {
      start.append(element("optgroup", { label }, kind.map(() => new Option(shown[numbered], numbered++))));
    }
    show("[]");
    const choose = report.remember(prefix, "[]", show);
    function go(chosen) {
      choose(address(chosen), { step: true });
      place.focus({ preventScroll: true });
      root.scrollIntoView();
    }
    start.addEventListener("change", () => choose(address(start.value ? [start.value] : [])));
  }

  document.querySelectorAll("[data-explorer]").forEach(explorer);
})();
