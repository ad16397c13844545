// What every script of a report builds on: elements, data, and how numbers are written.
const report = (() => {
  // Children are nodes or text, never markup, so users' names stay text.
  function element(tag, attributes = {}, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children.flat());
    return node;
  }

  const data = (id) => JSON.parse(document.getElementById(id).textContent);

  // These write a number as the filters of the same names in html.py do.
  const count = (value) => value.toLocaleString("en");
  const number = (value) => (value === null ? "–" : value.toLocaleString("en", { maximumSignificantDigits: 3 }));
  function percent(share) {
    if (share > 0 && share < 0.001) return "under 0.1%";
    return share > 0.999 && share < 1 ? "over 99.9%" : `${Math.round(1000 * share) / 10}%`;
  }

  return { element, data, count, number, percent };
})();
