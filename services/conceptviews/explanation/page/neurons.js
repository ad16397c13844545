// The list of a model's neurons, and the page of the one that the address names: #m0-n13.
(() => {
  const { element, count, number, percent } = report;
  const { figure, literal, showTable, showRules } = explanation;
  const points = (change) => `${change > 0 ? "+" : ""}${(100 * change).toFixed(2)}`;
  const block = (title, ...children) => element("div", {}, element("h4", {}, title), ...children);

  // Rules about this neuron alone say most about it.
  const telling = (neuron) => neuron.rules.toSorted((a, b) => a.neurons.length - b.neurons.length);

  function indexRow(model, neuron) {
    const leaning = neuron.weights.filter(([, weight]) => weight > 0).slice(0, 3).map(([name]) => name);
    const [rule] = telling(neuron);
    const quoted = rule ? `${rule.premise.join(" and ")} → ${rule.then}` : neuron.ruleCount ? "in rules.csv" : "nothing beyond chance";
    return [
      element("th", {}, literal(model, neuron.id, true)),
      ...(model.named ? [element("td", {}, neuron.suggested[0] ?? "")] : []),
      figure(percent(neuron.changed / model.total), neuron.changed),
      figure(neuron.accuracyChange === null ? "–" : points(neuron.accuracyChange), neuron.accuracyChange),
      element("td", {}, leaning.join(", ")),
      ...(model.searched ? [element("td", rule ? {} : { class: "muted" }, quoted)] : []),
    ];
  }

  function values(model, neuron) {
    if (neuron.low === neuron.high) return block("Values", element("p", {}, `It is ${number(neuron.low)} for every ${model.noun}.`));
    const tallest = Math.max(...neuron.histogram);
    const bar = (objects) => element("div", { title: `${count(objects)} ${model.noun}s`, style: `height:${objects && Math.max(2, (100 * objects) / tallest)}%` });
    return block("Values",
      element("div", { class: "values", role: "img", "aria-label": "Histogram of its values" }, neuron.histogram.map(bar)),
      element("div", { class: "range" }, [neuron.low, neuron.high].map((end) => element("span", {}, number(end)))),
      element("p", {}, `The mean is ${number(neuron.mean)}. It is above its threshold (by default 0) for ${percent(neuron.on)} of the ${model.noun}s.`));
  }

  function weights(neuron) {
    const largest = Math.max(...neuron.weights.map(([, weight]) => Math.abs(weight)));
    const rows = neuron.weights.map(([name, weight]) => [
      element("td", {}, name), figure(number(weight), weight), element("td", { class: "pull", style: `--pull:${weight / largest}` }),
    ]);
    return block("Classes that it counts most for, and against", showTable(element("div"), ["Class", "#Weight", "Against or for"], rows, { sortable: false }));
  }

  function switchedOff(model, neuron) {
    if (!neuron.changed) return block("Switched off", element("p", {}, "No prediction changes."));
    const accuracy = neuron.accuracyChange === null ? "" : `, and the accuracy by ${points(neuron.accuracyChange)} points`;
    const switches = neuron.switches.map(([before, after, objects]) => element("li", {}, `${count(objects)} from “${before}” to “${after}”`));
    return block("Switched off",
      element("p", {}, `Setting it to 0 changes ${count(neuron.changed)} of ${count(model.total)} predictions${accuracy}. Most often:`),
      element("ul", { class: "switches" }, switches));
  }

  function rules(model, neuron) {
    if (!model.searched) return block("Rules", element("p", { class: "muted" }, "Give a table about the classes with --knowledge to search for rules."));
    if (!neuron.ruleCount) return block("Rules", element("p", {}, "Nothing beyond chance."));
    const unlisted = neuron.ruleCount - neuron.rules.length;
    return block("Rules that beat chance",
      neuron.rules.length ? showRules(element("div"), model, telling(neuron)) : "",
      unlisted ? element("p", { class: "muted" }, `${count(unlisted)} more in ${model.name}/rules.csv.`) : "");
  }

  function page(model, neuron) {
    const pictures = examples.from(`${model.prefix}strongest`, neuron.strongest, model.objectName, neuron.id);
    return [
      element("h3", {}, `Neuron ${neuron.id} of ${model.name}`),
      neuron.suggested.length ? element("p", {}, element("a", { href: `#${model.prefix}names` }, "Suggested names"), `: ${neuron.suggested.join(", ")}`) : "",
      neuron.strongest.length ? block(`Its strongest ${model.noun}s`, pictures) : "",
      element("div", { class: "columns" }, element("div", {}, values(model, neuron), switchedOff(model, neuron)), weights(neuron)),
      rules(model, neuron),
    ];
  }

  for (const root of document.querySelectorAll("[data-neurons]")) {
    const model = explanation.model(root.dataset.neurons);
    const article = root.querySelector("article");
    const neurons = [...model.neurons.values()];
    const headings = ["Neuron", ...(model.named ? ["Suggested name, and its score"] : []), "#Predictions changed when off", "#Accuracy change, points", "Counts most for", ...(model.searched ? ["A rule"] : [])];
    showTable(root.querySelector("[data-index]"), headings, neurons.map((neuron) => indexRow(model, neuron)), { key: `${model.prefix}neurons` });

    const show = (id) => article.replaceChildren(...page(model, model.neurons.get(id)));
    show(neurons[0].id);
    const choose = report.remember(`${model.prefix}neuron`, neurons[0].id, show);
    const neuronAt = (address) => {
      const place = address.match(`^${model.prefix}n(\\d+)$`)?.[1];
      return place && model.neurons.get(model.features?.[place] ?? `n${place}`);
    };
    report.route((address) => {
      const neuron = neuronAt(address);
      if (!neuron) return null;
      choose(neuron.id);
      return article;
    });

    // A neuron for which the report has no room is named, and not linked.
    for (const link of document.querySelectorAll(`a.literal[href^="#${model.prefix}n"]`)) {
      if (!neuronAt(link.getAttribute("href").slice(1))) link.replaceWith(literal(model, link.textContent));
    }
  }
})();
