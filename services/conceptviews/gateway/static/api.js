// Paths are relative, so the page also works under a proxy's prefix.
export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;
export const filePath = (id, name) => `${jobPath(id)}/files/${name.split("/").map(encodeURIComponent).join("/")}`;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail ?? `The server answered ${status}.${status === 413 ? " A proxy may limit the size of uploads." : ""}`);
    this.status = status;
    if (status === 401) dispatchEvent(new Event("signed-out"));
  }
}

// A browser does not say why a request got no answer, so the server is asked whether it is there.
async function unanswered() {
  const there = await fetch("healthz").then(({ ok }) => ok, () => false);
  return new Refusal(0, there ? "The request broke off, though the server is there. A proxy may limit its size or time." : "The server cannot be reached.");
}

export async function ask(method, path, { json, headers } = {}) {
  const body = json && new Blob([JSON.stringify(json)], { type: "application/json" });
  const response = await fetch(path, { method, headers, body }).catch(() => null);
  if (!response) throw await unanswered();
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Refusal(response.status, answer?.detail);
  // The status arrives before the body, which can still break off.
  if (answer === null && response.status !== 204) throw await unanswered();
  return answer;
}

// fetch cannot say how far an upload has come.
export function upload(blob, report, signal) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    signal.addEventListener("abort", () => request.abort());
    request.open("POST", "v1/artifacts");
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => report(loaded / total);
    request.onloadend = async () => {
      const { status, response } = request;
      if (status === 201) resolve(response);
      else reject(status ? new Refusal(status, response?.detail) : await unanswered());
    };
    request.send(blob);
  });
}
