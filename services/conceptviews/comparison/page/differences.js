document.getElementById("pair-choice")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll(".model-pair").forEach((pair, at) => (pair.hidden = at !== target.selectedIndex));
});
