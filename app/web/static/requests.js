// Asking the server, and showing a refusal where it arose.

/** The response, or an Error that holds the server's own message. */
export async function ask(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached. Try again.");
  });
  if (response.ok) return response;
  const text = await response.text();
  const message = response.headers.get("content-type")?.includes("json")
    ? JSON.parse(text).detail
    : new DOMParser().parseFromString(text, "text/html").querySelector(".problem")?.textContent;
  throw new Error(message ?? `The server answered ${response.status}.`);
}

export function problem(error) {
  const element = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  element.textContent = error.message;
  return element;
}

const pending = new WeakMap();

/** Has `show` put the reply's text in `place`. A later call for the same place wins. */
export async function fill(place, url, show = (html) => (place.innerHTML = html)) {
  pending.get(place)?.abort();
  const controller = new AbortController();
  pending.set(place, controller);
  place.ariaBusy = "true";
  try {
    const response = await ask(url, { signal: controller.signal });
    if (response.redirected) return location.reload(); // signed out meanwhile
    show(await response.text());
  } catch (error) {
    if (controller.signal.aborted) return;
    const again = Object.assign(document.createElement("button"), { type: "button", textContent: "Try again" });
    again.onclick = () => fill(place, url, show);
    place.replaceChildren(problem(error), again);
  }
  place.ariaBusy = "false";
}
