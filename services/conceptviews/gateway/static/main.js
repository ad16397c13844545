// Signing in, the theme, and keeping the page current. The address's fragment is the open job's id.
import { ask } from "./api.js";
import { showProblem } from "./dom.js";
import { follow } from "./job.js";
import { refreshJobs } from "./job-list.js";
import "./new-job.js";

const REFRESH_MILLISECONDS = 3000;
const [signIn, signOut, desk, offline] = ["sign-in", "sign-out", "desk", "offline"].map((id) => document.getElementById(id));
const root = document.documentElement;

async function refresh() {
  if (!signIn.hidden) return;
  try {
    await refreshJobs();
    offline.hidden = true;
    desk.hidden = !signIn.hidden;
  } catch (refusal) {
    offline.hidden = refusal.status === 401;
  }
}

async function enter() {
  signOut.hidden = !localStorage.signedIn;
  await refresh();
  if (signIn.hidden) follow(location.hash.slice(1));
}

addEventListener("signed-out", () => {
  localStorage.removeItem("signedIn");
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
  localStorage.signedIn = "yes";
  signIn.reset();
  signIn.hidden = true;
  showProblem(signIn, null);
  enter();
});

signOut.addEventListener("click", () => ask("DELETE", "v1/session").finally(() => location.reload()));

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
});

addEventListener("hashchange", enter);
addEventListener("jobs-changed", refresh);
setInterval(() => document.hidden || refresh(), REFRESH_MILLISECONDS);
enter();
