// The server that this page came from, and its token.

import { element } from "./dom.js";

const KEY = "roomsense-token";

// The tab's own storage lets a reload work, while the address can be shown or shared.
function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  sessionStorage.setItem(KEY, token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

takeTokenFromAddress();
addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());

export const token = () => sessionStorage.getItem(KEY) ?? undefined;

export const address = (path) => new URL(`../../${path}`, import.meta.url);

export function request(path, options = {}) {
  // A header's characters are its bytes, and the server compares UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token() ?? ""));
  return fetch(address(path), { ...options, headers: { Authorization: `Bearer ${bytes}` } });
}

/** The sentence in a response that is not OK. */
export async function failure(response) {
  const body = await response.json().catch(() => ({}));
  return new Error(body.message ?? body.detail ?? `the server answered ${response.status}`);
}

/** Ask for the token until the server takes it. */
export async function signIn() {
  for (;;) {
    const response = await request("v1/models");
    if (response.ok) return;
    if (response.status !== 401) throw await failure(response);
    sessionStorage.setItem(KEY, await askForToken());
  }
}

async function askForToken() {
  const input = element("input", { type: "password", required: true, ariaLabel: "Token" });
  const hint = "It is the text after token= in the links that roomsense serve --lan prints.";
  const form = element(
    "form",
    { method: "dialog" },
    element("h1", {}, token() ? "That token is wrong" : "This server needs its token"),
    element("p", { className: "quiet" }, hint),
    input,
    element("button", { className: "primary" }, "Connect"),
  );
  const dialog = document.body.appendChild(element("dialog", {}, form));
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve));
  dialog.remove();
  return input.value.trim();
}
