// Past and present jobs.
import { ask, Refusal } from "./api.js";
import { element, when } from "./dom.js";
import { outcomeOf, resultOf, titleOf } from "./job-summary.js";
import { kindWords } from "./wording.js";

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

// A row whose details cannot be had keeps the job's plain title and state.
const ignoreRefusal = (error) => error instanceof Refusal || reportError(error);

function row(job) {
  const title = element("span", {}, job.title || job.kind), badge = element("span", { class: `state ${job.state}` }, job.state);
  titleOf(job).then((text) => (title.textContent = text), ignoreRefusal);
  if (job.state === "succeeded") {
    badge.className = "state";
    resultOf(job).then((result) => {
      const [words, style] = outcomeOf(job, result);
      Object.assign(badge, { textContent: words, className: `state ${style}` });
    }, ignoreRefusal);
  }
  const name = element("span", { class: "name" }, title, element("small", {}, `${kindWords(job.kind).noun} · ${when(job.created)}`));
  return element("li", {}, element("a", { href: `#${job.id}`, "aria-current": location.hash === `#${job.id}` }, name, badge));
}

older.addEventListener("click", () => {
  pages += 1;
  dispatchEvent(new Event("jobs-changed"));
});
