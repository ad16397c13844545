// Paths are relative, so the page also works under a proxy's prefix.
export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;

export class Refusal extends Error {
  constructor(status, body) {
    super(body?.detail ?? (status ? `The server answered ${status}.` : "The server cannot be reached."));
    this.status = status;
    if (status === 401) dispatchEvent(new Event("signed-out"));
  }
}

export async function ask(method, path, { json, headers } = {}) {
  const body = json && new Blob([JSON.stringify(json)], { type: "application/json" });
  const response = await fetch(path, { method, headers, body }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!response?.ok) throw new Refusal(response?.status ?? 0, answer);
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
    request.onloadend = () =>
      request.status === 201 ? resolve(request.response) : reject(new Refusal(request.status, request.response));
    request.send(blob);
  });
}
