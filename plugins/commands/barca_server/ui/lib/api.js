// Calls the server. Paths are from its root, which is one folder above the page.
import { askForToken } from "../parts/token.js";
import { queryText } from "./route.js";

export class ApiError extends Error {
  constructor(status, envelope) {
    super(envelope.error);
    Object.assign(this, { status, remediation: envelope.remediation, traceback: envelope.traceback });
    // The last three are what a proxy answers for a server that is away.
    this.unreachable = [0, 502, 503, 504].includes(status);
  }
}

export const get = (path, query = {}) => send("GET", path + queryText(query));

export async function send(method, path, body) {
  for (;;) {
    const token = sessionStorage.getItem("barca.token");
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(`../${path}`, { method, headers, body: body && JSON.stringify(body) }).catch(() => {
      throw new ApiError(0, { error: "The server can't be reached.", remediation: "Is `barca serve` still running?" });
    });
    if (response.ok) return response.json();
    if (response.status !== 401) {
      const envelope = await response.json().catch(() => ({}));
      throw new ApiError(response.status, { error: `The server answered ${response.status}.`, ...envelope });
    }
    if (token === sessionStorage.getItem("barca.token")) {
      sessionStorage.setItem("barca.token", await askForToken(Boolean(token)));
    }
  }
}
