// Following a link: its model is chosen, its place unfolded, and the focus goes there.
(() => {
  const choice = document.getElementById("model");
  const contents = document.getElementById("contents");
  const narrow = matchMedia("(max-width: 56rem)");
  const routes = [];
  const address = () => location.hash.slice(1);

  // For addresses that are no element's id: `route(id)` builds the place and gives it, or gives nothing.
  report.route = (route) => routes.push(route);

  function focus(place) {
    if (!place.hasAttribute("tabindex")) {
      place.tabIndex = -1;
      place.toggleAttribute("data-arrived", true);
      place.addEventListener("blur", () => ["tabindex", "data-arrived"].forEach((name) => place.removeAttribute(name)), { once: true });
    }
    place.focus({ preventScroll: true });
  }

  function unfold(place) {
    for (let fold = place.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
  }

  function go(id) {
    const place = id && routes.reduce((found, route) => found ?? route(id), document.getElementById(id));
    if (!place) return;
    const model = place.closest("section[data-model]")?.dataset.model;
    if (model && choice.value !== model) {
      choice.value = model;
      choice.dispatchEvent(new Event("input"));
    }
    unfold(place);
    place.scrollIntoView();
    focus(place);
  }

  // Here the browser restores the scrolling, and `remember` the controls.
  function comeBack(id) {
    const place = id && document.getElementById(id);
    if (!place) return;
    unfold(place);
    focus(place);
  }

  addEventListener("popstate", ({ state }) => (state ? comeBack : go)(address()));
  addEventListener("DOMContentLoaded", () => (report.restored ? comeBack : go)(address()));
  // In a notebook's frame, the browser itself would take "#id" for a place in the notebook.
  addEventListener("click", (event) => {
    const id = event.target.closest('a[href^="#"]')?.getAttribute("href").slice(1);
    if (!id || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    contents.open = !narrow.matches;
    if (id === address()) go(id);
    else location.hash = id;
  });

  // The section in view gives way to the same one of the other model.
  choice?.addEventListener("input", ({ isTrusted }) => {
    const read = document.querySelector("nav a[aria-current][data-model]")?.hash.replace(/^#m\d+/, `m${choice.value}`);
    for (const each of document.querySelectorAll(":is(nav a, main > section)[data-model]")) each.hidden = each.dataset.model !== choice.value;
    if (isTrusted) document.getElementById(read)?.scrollIntoView();
  });

  (narrow.onchange = () => (contents.open = !narrow.matches))();

  const reading = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      document.querySelector(`nav a[href="#${target.id}"]`).ariaCurrent = isIntersecting ? "true" : null;
    }
  }, { rootMargin: "-15% 0px -84% 0px" });
  document.querySelectorAll("main > section").forEach((section) => reading.observe(section));
})();
