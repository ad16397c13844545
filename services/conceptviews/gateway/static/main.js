// Signing in, the theme, and keeping the page current. The address's fragment is the open job's id.
import { ask, Refusal } from "./api.js";
import { element, showProblem } from "./dom.js";
import { follow } from "./job.js";
import { refreshJobs } from "./job-list.js";
import { showForm } from "./new-job.js";
import { loadSchemas } from "./schema.js";

const REFRESH_MILLISECONDS = 3000;
const [signIn, signOut, desk, trouble] = ["sign-in", "sign-out", "desk", "trouble"].map((id) => document.getElementById(id));
const root = document.documentElement;

// The server sends here whoever follows a link to a job's file without being signed in.
// Returns whether the browser leaves the page for that file. For a download it stays, and shows the file's job.
function goOnToFile() {
  const [path, id] = new URLSearchParams(location.search).get("next")?.match(/^v1\/jobs\/(\w+)\/.*/s) ?? [];
  if (!path) return false;
  const href = path.split("/").map(encodeURIComponent).join("/"), isPage = /^v1\/jobs\/\w+\/(report|result)$|\.(html|svg)$/.test(path);
  if (isPage) location.replace(href + location.hash);
  else {
    history.replaceState(null, "", `./#${id}`);
    element("a", { href, download: path.split("/").at(-1) }).click();
  }
  return isPage;
}

async function refresh() {
  if (!signIn.hidden) return;
  try {
    await loadSchemas();
    await refreshJobs();
  } catch (refusal) {
    if (!(refusal instanceof Refusal)) throw refusal;
    trouble.textContent = refusal.status === 401 ? "" : `${refusal.message} Trying again…`;
    return;
  }
  trouble.textContent = "";
  if (!signIn.hidden || !desk.hidden) return;
  if (goOnToFile()) return;
  desk.hidden = signOut.hidden = false;
  showForm();
  follow(location.hash.slice(1));
}

addEventListener("signed-out", () => {
  follow(null);
  desk.hidden = signOut.hidden = true;
  signIn.hidden = false;
  signIn.elements.token.focus();
});

signIn.addEventListener("submit", async (event) => {
  event.preventDefault();
  // A header holds bytes, each given as one character.
  const token = String.fromCharCode(...new TextEncoder().encode(signIn.elements.token.value.trim()));
  try {
    await ask("POST", "v1/session", { headers: { Authorization: `Bearer ${token}` } });
  } catch (refusal) {
    return showProblem(signIn, refusal.status === 401 ? "That is not this server's token." : refusal.message);
  }
  signIn.reset();
  signIn.hidden = true;
  showProblem(signIn, null);
  refresh();
});

signOut.addEventListener("click", () => ask("DELETE", "v1/session").then(
  () => location.reload(),
  (refusal) => refusal.status === 401 || showProblem(document.body, `You are still signed in. ${refusal.message}`),
));

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
});

addEventListener("hashchange", () => desk.hidden || (follow(location.hash.slice(1)), refresh()));
addEventListener("jobs-changed", refresh);
setInterval(() => document.hidden || refresh(), REFRESH_MILLISECONDS);
refresh();
