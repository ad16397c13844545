// Children are nodes or text, never markup, so users' names stay text.
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function button(text, onClick) {
  const node = element("button", { type: "button" }, text);
  node.addEventListener("click", onClick);
  return node;
}

export function showProblem(card, text) {
  const problem = card.querySelector(":scope > .problem");
  problem.hidden = !text;
  problem.textContent = text ?? "";
}

// A fault of the page's own is also reported as one, so that the console and the tests see it.
export function showError(card, error) {
  showProblem(card, error.message);
  if (error instanceof TypeError || error instanceof ReferenceError) reportError(error);
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function bytes(size) {
  if (size < 1000) return counted(size, "byte");
  const power = Math.min(4, Math.floor(Math.log10(size) / 3));
  return `${(size / 1000 ** power).toFixed(1)} ${" kMGT"[power]}B`;
}

export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
