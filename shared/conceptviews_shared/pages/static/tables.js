// Tables scroll inside a frame, and sortable ones can be sorted and searched.
(() => {
  const { element, remember } = report;
  const SEARCH_FROM_ROWS = 13;
  const collator = new Intl.Collator(undefined, { numeric: true });

  function sortValue(cell) {
    const text = cell.dataset.sort ?? cell.textContent.trim();
    if (!cell.classList.contains("num")) return text;
    // A figure may have a typographic minus, commas, and a word such as "under" before it.
    return parseFloat(text.replace("−", "-").replaceAll(",", "").match(/-?\d[\d.]*(e[-+]?\d+)?/)?.[0]);
  }

  // `column` counts from 1, and is negative for the descending order. 0 is the order of `rows`.
  function sort(table, headers, rows, column) {
    const [sign, at] = [Math.sign(column), Math.abs(column) - 1];
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[at]?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = rows.map((row) => [column && sortValue(row.cells[at]), row]);
    keyed.sort(([a], [b]) => {
      if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
      return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
    });
    table.tBodies[0].append(...keyed.map(([, row]) => row));
  }

  function addSorting(table, rows, key) {
    const headers = [...[...table.tHead.rows].at(-1).cells];
    const apply = (column) => sort(table, headers, rows, column);
    const sortBy = key ? remember(`${key}-order`, 0, apply) : apply;
    headers.forEach((header, at) => {
      if (!header.textContent.trim()) return;
      const button = element("button", { type: "button" }, ...header.childNodes);
      const descends = () => (header.ariaSort ? header.ariaSort === "ascending" : header.classList.contains("num"));
      button.addEventListener("click", () => sortBy(descends() ? -at - 1 : at + 1));
      header.append(button);
    });
  }

  function addSearch(table, rows, key) {
    const box = element("input", { type: "search", placeholder: "Search", autocomplete: "off", "aria-label": "Search this table" });
    const tally = element("span", { class: "muted", "aria-live": "polite" }, `${rows.length} rows`);
    const apply = (query) => {
      const words = (box.value = query).toLowerCase().split(/\s+/);
      for (const row of rows) {
        const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
        row.hidden = !words.every((word) => text.includes(word));
      }
      tally.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
    };
    const search = key ? remember(`${key}-search`, "", apply) : apply;
    box.addEventListener("input", () => search(box.value));
    table.closest(".table").prepend(element("div", { class: "controls" }, box, tally));
  }

  // Phones show no scroll bars, so a table that its frame cuts off says so.
  const resizing = new ResizeObserver((entries) => requestAnimationFrame(() => {
    for (const frame of new Set(entries.map(({ target }) => target.closest(".scroll")))) {
      const cutOff = [];
      if (frame.scrollHeight > frame.clientHeight + 1) cutOff.push(`down for all ${report.count(frame.querySelectorAll("tbody tr:not([hidden])").length)} rows`);
      if (frame.scrollWidth > frame.clientWidth + 1) cutOff.push("sideways for more columns");
      frame.previousElementSibling.textContent = cutOff.length ? `Scroll the table ${cutOff.join(", and ")}.` : "";
    }
  }));

  // Call it for a table that a script has built, once it is in the page. With a `key`, its order and search are remembered.
  report.enhance = (table, key) => {
    const frame = element("div", { class: "scroll", tabindex: "0" });
    table.replaceWith(element("div", { class: "table" }, element("p", { class: "scroll-cue" }), frame));
    frame.append(table);
    for (const each of [frame, table]) resizing.observe(each);
    if (!table.classList.contains("sortable") || !table.tBodies[0]) return;
    const rows = [...table.tBodies[0].rows];
    addSorting(table, rows, key);
    if (rows.length >= SEARCH_FROM_ROWS) addSearch(table, rows, key);
  };

  document.querySelectorAll("table").forEach((table, at) => report.enhance(table, `table-${at}`));
})();
