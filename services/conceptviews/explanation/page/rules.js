// The tables of rules, and the charts of the paper's Figure 5 for any target.
(() => {
  const { element, count, percent } = report;
  const { premise, pValue, showRules } = explanation;
  const collator = new Intl.Collator(undefined, { numeric: true });

  function subgroup(model, rule) {
    const confidence = rule.correct / rule.covered;
    const overall = confidence / rule.lift;
    const rest = Math.max(0, (overall - rule.support * confidence) / (1 - rule.support));
    const bar = (kind, width, height) => element("div", { class: kind, style: `width:${100 * width}%;height:${100 * height}%` });
    const shares = `${percent(confidence)} of the covered classes, ${percent(rest)} of the rest`;
    return element("div", {},
      element("div", { class: "subgroup", role: "img", "aria-label": shares, title: shares },
        bar(rule.significant ? "covered" : "covered by-chance", rule.support, confidence),
        bar("rest", 1 - rule.support, rest),
        element("hr", { style: `bottom:${100 * overall}%` })),
      element("div", {}, premise(model, rule)),
      element("div", { class: "muted" }, `${count(rule.correct)} of ${count(rule.covered)} right`),
      element("div", { class: "muted" }, `p ${rule.significant ? "" : "= "}${pValue(rule)}`));
  }

  function offerCharts(figure, model, rules) {
    const byTarget = Map.groupBy(rules, (rule) => rule.then);
    const targets = [...byTarget.keys()].sort(collator.compare);
    const choice = figure.querySelector("select");
    const place = figure.lastElementChild;
    for (const [label, significant] of [["Beyond chance", true], ["No better than chance", false]]) {
      const these = targets.filter((target) => byTarget.get(target).some((rule) => rule.significant) === significant);
      if (these.length) choice.append(element("optgroup", { label }, these.map((target) => new Option(target, target))));
    }
    const draw = () => place.replaceChildren(...(byTarget.get(choice.value) ?? []).map((rule) => subgroup(model, rule)));
    if (byTarget.has(figure.dataset.chart)) choice.value = figure.dataset.chart;
    place.className = "subgroups";
    figure.hidden = !targets.length;
    choice.addEventListener("change", draw);
    draw();
  }

  // Searching for "n1" would also find n10, so an attribute and a neuron can be chosen exactly.
  function offerTables(root, model) {
    const filters = [...root.querySelectorAll("select[data-side]")];
    const [significant, others] = ["significant", "others"].map((kind) => root.querySelector(`[data-${kind}]`));
    const chosen = (rule) => filters.every(({ value, dataset }) => !value || rule[dataset.side].includes(value));
    const fill = (place, beatsChance) => {
      const rules = model.rules.filter((rule) => Boolean(rule.significant) === beatsChance && chosen(rule));
      if (rules.length) showRules(place, model, rules, `${model.prefix}${beatsChance ? "rules" : "other-rules"}`);
      else place.replaceChildren(element("p", {}, beatsChance ? "No rule about this beats chance." : "There is no other rule about this."));
    };
    const fillOthers = () => others?.parentNode.open && fill(others, false);
    for (const filter of filters) {
      const names = new Set(model.rules.flatMap((rule) => rule[filter.dataset.side]));
      filter.append(...[...names].sort(collator.compare).map((name) => new Option(name, name)));
      filter.addEventListener("change", () => {
        if (significant) fill(significant, true);
        fillOthers();
      });
    }
    if (significant) fill(significant, true);
    others?.parentNode.addEventListener("toggle", fillOthers);
  }

  for (const root of document.querySelectorAll("[data-rules]")) {
    const model = explanation.model(root.dataset.rules);
    root.querySelectorAll("[data-chart]").forEach((figure, toNeuron) => {
      offerCharts(figure, model, model.rules.filter((rule) => rule.toNeuron === toNeuron));
    });
    offerTables(root, model);
  }
})();
