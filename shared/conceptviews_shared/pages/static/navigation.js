// The address holds all that the reader sees, as in #m1-slices?model=1&table-3-order=-2: a place, and then
// every value that is not as the page starts out. So a reload, Back and a colleague's browser show the same.
(() => {
  const root = document.documentElement;
  const modelMenu = document.getElementById("model");
  const contents = document.getElementById("contents");
  const narrow = matchMedia("(max-width: 56rem)");
  const staticFolds = [...document.querySelectorAll("main details")];
  const controls = new Map();
  const routes = [];
  let address = parse(location.hash);
  // The element that the address names, and the section in which the reader last did something.
  let arrivedAt = null, activeSection = null;

  function parse(hash) {
    const [, place, query] = hash.match(/^#?([^?]*)\??(.*)/s);
    return { place, values: new URLSearchParams(query) };
  }

  // The whole URL is given, since in a notebook's frame "#id" would be a place in the notebook.
  function write(method = "replaceState", state = history.state) {
    const query = String(address.values);
    const hash = address.place + (query && `?${query}`);
    history[method](state, "", location.href.replace(/#.*/s, "") + (hash && `#${hash}`));
  }

  // Keeps a text or a number in the address, and returns its setter. The page starts out showing `initial`, and
  // `apply` shows any other value. `set(value, { step: true })` also lets Back return to the value before.
  report.remember = (key, initial, apply) => {
    let shown = initial;
    function show() {
      const value = address.values.has(key) ? initial.constructor(address.values.get(key)) : initial;
      if (value === shown) return;
      try {
        apply((shown = value));
      } catch (error) {
        // An address may be cut short, or be that of another report.
        if (value === initial) throw error;
        address.values.delete(key);
        apply((shown = initial));
      }
    }
    controls.set(key, show);
    show();
    return (value, { step = false } = {}) => {
      if (value === shown) return;
      if (value === initial) address.values.delete(key);
      else address.values.set(key, value);
      if (activeSection && !activeSection.contains(arrivedAt)) [address.place, arrivedAt] = [activeSection.id, activeSection];
      write(step ? "pushState" : "replaceState", { theme: root.dataset.theme });
      apply((shown = value));
    };
  };

  // For places that are no element's id: `route(place)` builds the element and returns it, or returns nothing.
  report.route = (route) => routes.push(route);

  function rememberField(field) {
    field.autocomplete = "off";
    const set = report.remember(field.id, field.value, (value) => {
      if (field.value === value) return;
      field.value = value;
      if (field.selectedIndex < 0) throw new RangeError(`${field.id} has no option ${value}`);
      for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind));
    });
    field.addEventListener("input", () => set(field.value));
  }

  // One value lists the folds that the reader has opened or closed.
  function rememberFolds(folds) {
    const initial = folds.map((fold) => fold.open);
    const set = report.remember("toggled", "", (value) => {
      const toggled = new Set(value.split("-"));
      folds.forEach((fold, at) => (fold.open = initial[at] !== toggled.has(String(at))));
    });
    const save = () => set([...folds.keys()].filter((at) => folds[at].open !== initial[at]).join("-"));
    for (const fold of folds) fold.addEventListener("toggle", save);
  }

  function reveal(target) {
    const model = target.closest("section[data-model]")?.dataset.model;
    if (model && modelMenu.value !== model) {
      modelMenu.value = model;
      modelMenu.dispatchEvent(new Event("input"));
    }
    for (let fold = target.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
    if (!target.matches("a, [tabindex]")) {
      target.tabIndex = -1;
      target.toggleAttribute("data-arrived", true);
      target.addEventListener("blur", () => ["tabindex", "data-arrived"].forEach((name) => target.removeAttribute(name)), { once: true });
    }
    target.focus({ preventScroll: true });
  }

  const linksTo = (href) => [...document.querySelectorAll("main a")].filter((link) => link.getAttribute("href") === href);

  // Shows what the address says. Where the reader left this entry of the history by a link, that is the place.
  function showAddress({ scroll }) {
    const { place } = address, left = history.state?.left;
    activeSection = null;
    for (const show of controls.values()) show();
    arrivedAt = (place && routes.reduce((found, route) => found ?? route(place), document.getElementById(place))) || null;
    const link = left && linksTo(left.href)[left.index];
    if (link ?? arrivedAt) reveal(link ?? arrivedAt);
    if (link) {
      link.scrollIntoView({ block: "nearest" });
      scrollBy(0, link.getBoundingClientRect().top - left.top);
    } else if (scroll) arrivedAt?.scrollIntoView();
  }

  // A link may set values too, as in "#m0-explore?m0-explore=3".
  function follow(link) {
    const href = link.getAttribute("href"), { place, values } = parse(href);
    const index = linksTo(href).indexOf(link), theme = root.dataset.theme;
    if (index >= 0) {
      write("replaceState", { theme, left: { href, index, top: link.getBoundingClientRect().top } });
      history.scrollRestoration = "manual";
    }
    address.place = place;
    for (const [key, value] of values) address.values.set(key, value);
    write("pushState", { theme });
    history.scrollRestoration = "auto";
    contents.open = !narrow.matches;
    showAddress({ scroll: true });
  }

  // An entry with a state has been shown before, and the browser restores its scrolling.
  function showEntry() {
    address = parse(location.hash);
    showAddress({ scroll: !history.state });
    write("replaceState", { ...history.state, theme: root.dataset.theme });
  }

  addEventListener("popstate", showEntry);
  // By now the sections' scripts are listening to their fields.
  addEventListener("DOMContentLoaded", () => {
    document.querySelectorAll(":is(select, input)[id]").forEach(rememberField);
    rememberFolds(staticFolds);
    showEntry();
  });

  for (const kind of ["click", "input"]) {
    addEventListener(kind, ({ target, bubbles }) => {
      if (bubbles) activeSection = target.closest("main > section");
    }, { capture: true });
  }
  addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(link);
  });

  // Only the reader's own choice bubbles. The section in view then gives way to the same one of the other model.
  modelMenu?.addEventListener("input", ({ bubbles }) => {
    const inView = document.querySelector("nav a[aria-current]")?.hash.slice(1) ?? "";
    for (const each of document.querySelectorAll(":is(nav a, main > section)[data-model]")) each.hidden = each.dataset.model !== modelMenu.value;
    if (!bubbles) return;
    arrivedAt = document.getElementById(inView.replace(/^m\d+/, `m${modelMenu.value}`));
    address.place = arrivedAt?.id ?? "";
    if (arrivedAt?.dataset.model) arrivedAt.scrollIntoView();
  });

  // The theme is the reader's own, so it stays out of the address. A server's sandbox allows no storage but the history.
  if (history.state?.theme) root.dataset.theme = history.state.theme;
  document.getElementById("theme").addEventListener("click", () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    write("replaceState", { ...history.state, theme: root.dataset.theme });
  });

  (narrow.onchange = () => (contents.open = !narrow.matches))();

  const reading = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      document.querySelector(`nav a[href="#${target.id}"]`).ariaCurrent = isIntersecting ? "true" : null;
    }
  }, { rootMargin: "-15% 0px -84% 0px" });
  document.querySelectorAll("main > section").forEach((section) => reading.observe(section));
})();
