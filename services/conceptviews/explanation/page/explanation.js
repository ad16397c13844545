// What the sections on rules and neurons share: a model's data, and pieces made of it.
const explanation = (() => {
  const { element, count, number, percent } = report;
  const models = new Map();
  const unnegated = (literal) => literal.replace(/^not /, "");

  // A model has no rules without knowledge, and its learned features have no pages like the neurons'.
  const dataOr = (id, none) => (document.getElementById(id) ? report.data(id) : none);

  function loadRules(prefix) {
    const data = dataOr(`${prefix}rule-data`, { rules: [], features: {} });
    const name = (at) => data.names[at];
    // A column may itself be called "not ripe".
    const attributeIn = (literal) => (data.negative.includes(literal) ? literal : unnegated(literal));
    const rules = data.rules.map(([toNeuron, premise, then, covered, correct, support, lift, p, significant, timesChance, counterexamples, objectsCovered, objectsCorrect, objectsLift, holds]) => ({
      toNeuron, covered, correct, support, lift, p, significant, timesChance, objectsCovered, objectsCorrect, objectsLift, holds,
      premise: premise.map(name),
      then: name(then),
      counterexamples: counterexamples.map(name),
      neurons: (toNeuron ? [then] : premise).map(name).map(unnegated),
      attributes: (toNeuron ? premise : [then]).map(name).map(attributeIn),
    }));
    return [rules, new Map(Object.entries(data.features))];
  }

  function load(prefix) {
    const [rules, learned] = loadRules(prefix);
    const data = dataOr(`${prefix}explanation`, { neurons: [] });
    const name = (at) => data.names[at];
    const neurons = new Map(data.neurons.map(([id, low, high, mean, on, histogram, weights, strongest, changed, accuracyChange, switches, ruleCount, suggested]) => [id, {
      id, low, high, mean, on, histogram, strongest, changed, accuracyChange, ruleCount,
      weights: weights.map(([at, weight]) => [name(at), weight]),
      switches: switches.map(([before, after, objects]) => [name(before), name(after), objects]),
      suggested: suggested.map(([at, score]) => `“${name(at)}” ${score.toFixed(2)}`),
      rules: [],
    }]));
    for (const rule of rules) if (rule.significant) for (const id of rule.neurons) neurons.get(id)?.rules.push(rule);
    const places = new Map(data.features?.map((feature, at) => [feature, at]));
    const named = [...neurons.values()].some((neuron) => neuron.suggested.length);
    return { ...data, prefix, rules, learned, neurons, named, places, objectName: (row) => name(data.objects[row]) };
  }

  function model(prefix) {
    if (!models.has(prefix)) models.set(prefix, load(prefix));
    return models.get(prefix);
  }

  // A learned feature is a link, and so is a neuron where the report has its page.
  function literal(of, text, isNeuron) {
    const [anchor, suggested] = (isNeuron && of.learned.get(unnegated(text))) || [];
    if (anchor) return element("a", { class: "literal", href: `#${anchor}` }, suggested ? `${text} (“${suggested}”?)` : text);
    const neuron = isNeuron && [text, unnegated(text)].find((name) => of.neurons.has(name));
    if (!neuron) return element("span", { class: "literal" }, text);
    return element("a", { class: "literal", href: `#${of.prefix}n${of.places.get(neuron) ?? neuron.slice(1)}` }, text);
  }

  const premise = (of, rule) => rule.premise.flatMap((text) => [" and ", literal(of, text, !rule.toNeuron)]).slice(1);
  const pValue = (rule) => (rule.significant ? `≤ ${rule.p.toLocaleString("en", { maximumSignificantDigits: 1, roundingMode: "ceil" })}` : rule.p.toPrecision(2));
  const figure = (text, value) => element("td", { class: "num", "data-sort": value ?? "" }, text);

  // A heading that starts with # is that of a column of numbers.
  function showTable(place, headings, rows, { sortable = true, key } = {}) {
    const head = headings.map((text) => element("th", text[0] === "#" ? { class: "num" } : {}, text.replace(/^#/, "")));
    const table = element("table", sortable ? { class: "sortable" } : {},
      element("thead", {}, element("tr", {}, head)),
      element("tbody", {}, rows.map((cells) => element("tr", {}, cells))));
    place.replaceChildren(table);
    report.enhance(table, key);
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
      element("td", { class: "counterexamples" }, counterexamples && element("details", {}, element("summary", {}, count(rule.covered - rule.correct)), counterexamples)),
    ];
  }

  const RULE_HEADINGS = ["If", "Then", "#Right", "#Confidence", "#Lift", "#× chance", "#p", "#On objects", "Counterexamples"];
  const showRules = (place, of, rules, key) => {
    place.className = "rules";
    return showTable(place, RULE_HEADINGS, rules.map((rule) => ruleCells(of, rule)), { key });
  };

  return { model, literal, premise, pValue, figure, showTable, showRules };
})();
