// Past and present jobs.
import { ask } from "./api.js";
import { element, when } from "./dom.js";

const PAGE = 20;
const card = document.getElementById("jobs");
const older = card.querySelector("button");
let pages = 1, asked = 0, drawn = null;

export async function refreshJobs() {
  const turn = ++asked, jobs = [];
  let next = null;
  do {
    const page = await ask("GET", `v1/jobs?brief=true&limit=${PAGE}${next ? `&cursor=${next}` : ""}`);
    jobs.push(...page.jobs);
    next = page.next;
  } while (next && jobs.length < pages * PAGE);

  // Drawing again would take the keyboard's focus away, so it waits for a change.
  const content = JSON.stringify([jobs, next, location.hash]);
  if (turn !== asked || content === drawn) return;
  drawn = content;
  older.hidden = !next;
  card.querySelector("p").hidden = jobs.length > 0;
  card.querySelector("ul").replaceChildren(...jobs.map(row));
}

function row({ id, kind, title, created, state }) {
  const name = element("span", { class: "name" }, title || kind, element("small", {}, `${kind} · ${when(created)}`));
  const link = { href: `#${id}`, "aria-current": location.hash === `#${id}` };
  return element("li", {}, element("a", link, name, element("span", { class: `state ${state}` }, state)));
}

older.addEventListener("click", () => {
  pages += 1;
  dispatchEvent(new Event("jobs-changed"));
});
