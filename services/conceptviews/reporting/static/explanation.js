// What the sections on rules, neurons and confusions share: a model's data, and pieces made of it.
const explanation = (() => {
  const { element } = report;
  const models = new Map();
  const count = (value) => value.toLocaleString("en");
  const number = (value) => (value === null ? "–" : value.toLocaleString("en", { maximumSignificantDigits: 3 }));
  const percent = (share) => (share > 0 && share < 0.001 ? "< 0.1%" : `${number(Math.round(1000 * share) / 10)}%`);
  const neuronOf = (literal) => literal.replace(/^not /, "");

  function load(prefix) {
    const data = report.data(`${prefix}explanation`);
    const name = (at) => data.names[at];
    const rules = data.rules.map(([toNeuron, premise, then, covered, correct, support, lift, p, significant, timesChance, counterexamples, objectsCovered, objectsCorrect, objectsLift, holds]) => ({
      toNeuron, covered, correct, support, lift, p, significant, timesChance, objectsCovered, objectsCorrect, objectsLift, holds,
      premise: premise.map(name),
      then: name(then),
      counterexamples: counterexamples.map(name),
      neurons: (toNeuron ? [then] : premise).map(name).map(neuronOf),
    }));
    const neurons = new Map(data.neurons.map(([id, low, high, mean, on, histogram, weights, strongest, changed, accuracyChange, switches, ruleCount]) => [id, {
      id, low, high, mean, on, histogram, strongest, changed, accuracyChange, ruleCount,
      weights: weights.map(([at, weight]) => [name(at), weight]),
      switches: switches.map(([before, after, objects]) => [name(before), name(after), objects]),
      rules: [],
    }]));
    for (const rule of rules) if (rule.significant) for (const id of rule.neurons) neurons.get(id)?.rules.push(rule);
    return { ...data, rules, neurons, objectName: (row) => name(data.objects[row]) };
  }

  function model(prefix) {
    if (!models.has(prefix)) models.set(prefix, load(prefix));
    return models.get(prefix);
  }

  function literal(of, text, isNeuron) {
    if (!isNeuron) return element("span", { class: "literal" }, text);
    return element("a", { class: "literal", href: `#${of.prefix}${neuronOf(text)}` }, text);
  }

  const premise = (of, rule) => rule.premise.flatMap((text) => [" and ", literal(of, text, !rule.toNeuron)]).slice(1);
  const pValue = (rule) => (rule.significant ? `≤ ${rule.p.toLocaleString("en", { maximumSignificantDigits: 1, roundingMode: "ceil" })}` : rule.p.toPrecision(2));
  const figure = (text, value) => element("td", { class: "num", "data-sort": value ?? "" }, text);

  // A heading that starts with # is that of a column of numbers.
  function showTable(place, headings, rows, sortable = true) {
    const head = headings.map((text) => element("th", text[0] === "#" ? { class: "num" } : {}, text.replace(/^#/, "")));
    const table = element("table", sortable ? { class: "sortable" } : {},
      element("thead", {}, element("tr", {}, head)),
      element("tbody", {}, rows.map((cells) => element("tr", {}, cells))));
    place.replaceChildren(table);
    report.enhance(table);
    return place;
  }

  function ruleCells(of, rule) {
    const onObjects = rule.objectsCovered ? rule.objectsCorrect / rule.objectsCovered : null;
    const objectsLift = element("div", { class: "muted" }, onObjects === null ? "covered" : `lift ${rule.objectsLift.toFixed(2)}`);
    const unlisted = rule.covered - rule.correct - rule.counterexamples.length;
    const counterexamples = rule.counterexamples.join(", ") + (unlisted ? ` and ${count(unlisted)} more` : "");
    return [
      element("td", {}, premise(of, rule)),
      element("td", {}, literal(of, rule.then, rule.toNeuron)),
      figure(`${count(rule.correct)} of ${count(rule.covered)}`, rule.correct),
      figure(percent(rule.correct / rule.covered), rule.correct / rule.covered),
      figure(number(rule.lift), rule.lift),
      figure(rule.timesChance?.toFixed(1) ?? "–", rule.timesChance),
      figure(pValue(rule), rule.p),
      figure([`${rule.holds ? "" : "✗ "}${onObjects === null ? "none" : percent(onObjects)}`, objectsLift], rule.objectsLift),
      element("td", { title: counterexamples }, element("div", { class: "counterexamples" }, counterexamples)),
    ];
  }

  const RULE_HEADINGS = ["If", "Then", "#Right", "#Confidence", "#Lift", "#× chance", "#p", "#On objects", "Counterexamples"];
  const showRules = (place, of, rules) => {
    place.className = "rules";
    return showTable(place, RULE_HEADINGS, rules.map((rule) => ruleCells(of, rule)));
  };

  // Pictures where the report has them, and otherwise names.
  function objects(of, rows) {
    const pictured = rows.filter((row) => of.pictures[row]);
    const image = (row) => element("img", { src: of.pictures[row], alt: of.objectName(row), title: of.objectName(row) });
    const named = rows.filter((row) => !of.pictures[row]).map((row) => element("li", {}, of.objectName(row)));
    return [element("div", { class: "pictures" }, pictured.map(image)), element("ul", { class: "object-names" }, named)];
  }

  for (const place of document.querySelectorAll("[data-objects]")) {
    place.append(...objects(model(place.dataset.model), place.dataset.objects.split(" ")));
  }

  // Calls `go` with the id in the address: at the start, on a change, and on a link to the same one.
  function follow(go) {
    const current = () => go(location.hash.slice(1));
    addEventListener("hashchange", current);
    addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && current());
    addEventListener("load", current);
  }

  follow((id) => {
    const page = id && document.getElementById(id);
    if (page && page.matches("details.page")) page.open = true;
  });

  return { model, count, number, percent, literal, premise, pValue, figure, showTable, showRules, objects, follow };
})();
