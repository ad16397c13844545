// What every report has: the theme switch, the place in the contents, sortable and searchable tables.
const report = (() => {
  const SEARCH_FROM_ROWS = 13;
  const collator = new Intl.Collator(undefined, { numeric: true });

  // Children are nodes or text, never markup, so users' names stay text.
  function element(tag, attributes = {}, ...children) {
    const node = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children.flat());
    return node;
  }

  const data = (id) => JSON.parse(document.getElementById(id).textContent);

  function sortValue(cell) {
    const text = cell.dataset.sort ?? cell.textContent.trim();
    return cell.classList.contains("num") ? parseFloat(text.replace(/^[<≤≥>\s]+|,/g, "")) : text;
  }

  function sortBy(table, header) {
    const first = header.classList.contains("num") ? "descending" : "ascending";
    const second = first === "ascending" ? "descending" : "ascending";
    const order = header.getAttribute("aria-sort") === first ? second : first;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", order);
    const sign = order === "ascending" ? 1 : -1;
    const rows = [...table.tBodies[0].rows].map((row) => [sortValue(row.cells[header.cellIndex]), row]);
    rows.sort(([a], [b]) => {
      if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
      return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
    });
    table.tBodies[0].append(...rows.map(([, row]) => row));
  }

  function addSearch(table) {
    const rows = [...table.tBodies[0].rows];
    const box = element("input", { type: "search", placeholder: "Search", "aria-label": "Search this table" });
    const tally = element("span", { class: "muted", "aria-live": "polite" }, `${rows.length} rows`);
    box.addEventListener("input", () => {
      const words = box.value.toLowerCase().split(/\s+/);
      for (const row of rows) {
        const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
        row.hidden = !words.every((word) => text.includes(word));
      }
      tally.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
    });
    table.parentNode.before(element("div", { class: "table-search" }, box, tally));
  }

  // Call it for a table that a script has built, once the table is in the page.
  function enhance(table) {
    const frame = element("div", { class: "scroll" });
    table.replaceWith(frame);
    frame.append(table);
    if (!table.classList.contains("sortable") || !table.tBodies[0]) return;
    for (const header of [...table.tHead.rows].at(-1).cells) {
      const button = element("button", { type: "button" }, ...header.childNodes);
      button.addEventListener("click", () => sortBy(table, header));
      header.append(button);
    }
    if (table.tBodies[0].rows.length >= SEARCH_FROM_ROWS) addSearch(table);
  }

  document.querySelectorAll("table").forEach(enhance);

  document.getElementById("theme").addEventListener("click", () => {
    const root = document.documentElement;
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  });

  const reading = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      const link = document.querySelector(`nav a[href="#${target.id}"]`);
      if (link) link.ariaCurrent = isIntersecting ? "true" : null;
    }
  }, { rootMargin: "-15% 0px -84% 0px" });
  document.querySelectorAll("main > section").forEach((section) => reading.observe(section));

  return { element, data, enhance };
})();
