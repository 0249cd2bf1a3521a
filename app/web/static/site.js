// What every page does: forms that keep their input, parts that load late, and progress.
import { ask, fill, problem } from "./requests.js";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

let latestSent;

// Forms are sent from here, so that a refusal leaves all that was typed in place, and the chosen file too.
on("submit", "form[method=post]:not([data-plain])", async (form, event) => {
  event.preventDefault();
  const into = document.getElementById(form.dataset.into); // without one, the form leads to another page
  if (form.ariaBusy === "true" && !into) return;
  all(".problem", form).forEach((old) => old.remove());
  all("[aria-invalid]", form).forEach((control) => (control.ariaInvalid = null));
  const fields = (latestSent = new FormData(form));
  form.ariaBusy = "true";
  try {
    const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
    const response = await ask(form.action, { method: "POST", body });
    if (response.redirected) return location.assign(response.url);
    const html = await response.text();
    if (fields !== latestSent) return;
    into.innerHTML = html;
    if (event.submitter) {
      into.tabIndex = -1;
      into.focus({ preventScroll: true });
      into.scrollIntoView({ block: "nearest" });
    }
  } catch (error) {
    into?.replaceChildren();
    showRefusal(form, error);
  }
  form.ariaBusy = "false";
  into?.dispatchEvent(new Event("answered", { bubbles: true }));
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = "false")));

/** Beside the field that the message names first, or else beside the form's button. */
function showRefusal(form, error) {
  // Reading options are named as in "pass encoding=", and their names are everyday words.
  const ending = form.matches(".upload") ? "[=']" : "(?!\\w)";
  const place = (field) => {
    const name = field.dataset.named.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return error.message.search(new RegExp(`(?<!\\w)${name}${ending}`));
  };
  const named = all("[data-named]", form).filter((field) => !field.closest("[hidden]") && place(field) >= 0);
  // "space.max_depth" names the parameter, rather than the search.
  const rank = (field) => (field.dataset.named === "space" ? Infinity : place(field));
  const [field] = named.sort((a, b) => rank(a) - rank(b));
  const message = problem(error);
  if (field) {
    field.closest("details")?.setAttribute("open", "");
    field.append(message);
    const controls = all("input:not([hidden]), select, textarea", field);
    const control = controls.findLast((each) => each.value) ?? controls[0];
    control.ariaInvalid = "true";
    control.focus({ preventScroll: true });
  } else {
    (form.querySelector(":scope > .actions") ?? form).prepend(message);
  }
  message.scrollIntoView({ block: "center" });
}

// data-when="a b=c" shows an element while the box a is ticked, or the field b has the value c.
function reveal(form) {
  const fields = new FormData(form);
  const holds = ([name, value]) => (value ? fields.get(name) === value : fields.has(name));
  for (const element of all("[data-when]", form)) {
    element.hidden = !element.dataset.when.split(" ").some((test) => holds(test.split("=")));
  }
}
on("change", "form.training", reveal);
addEventListener("pageshow", () => all("form.training").forEach(reveal));
all("form.training").forEach(reveal);

on("input", "[data-filter]", (box) => {
  for (const label of document.getElementById(box.dataset.filter).children) {
    label.hidden = !label.textContent.toLowerCase().includes(box.value.toLowerCase());
  }
});

// A file is sent as soon as it is dropped or chosen, unless its options are being set.
function sendFile(input) {
  if (input.files.length && !input.form.querySelector("details").open) input.form.requestSubmit();
}
on("change", ".drop input", sendFile);
on("dragover", ".drop", (zone, event) => {
  event.preventDefault();
  zone.classList.add("over");
});
on("dragleave", ".drop", (zone) => zone.classList.remove("over"));
on("drop", ".drop", (zone, event) => {
  event.preventDefault();
  zone.classList.remove("over");
  const input = zone.querySelector("input");
  input.files = event.dataTransfer.files;
  sendFile(input);
});

async function load(part) {
  const controls = part.querySelector(".controls");
  if (!controls.reportValidity()) return;
  await fill(part.querySelector(".content"), `${controls.action}?${new URLSearchParams(new FormData(controls))}`);
  // An answer must not outlive the row that it was for.
  const form = part.querySelector("[data-into]");
  if (form && document.getElementById(form.dataset.into).hasChildNodes()) form.requestSubmit();
}
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      load(target);
    }
  },
  { rootMargin: "400px" },
);
all(".part").forEach((part) => watcher.observe(part));
on("change", ".part > .controls", (controls) => load(controls.parentElement));
on("submit", ".part > .controls", (_, event) => event.preventDefault());
on("click", ".part .pager a", async (link, event) => {
  event.preventDefault();
  const content = link.closest(".content");
  await fill(content, link.href);
  content.querySelector("[tabindex]")?.focus();
});

on("click", "[data-copy]", async (button) => {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  // Over plain HTTP a browser offers no clipboard API.
  await (navigator.clipboard?.writeText(text.textContent) ?? document.execCommand("copy"));
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

// A refused download would otherwise fail without its reason.
on("click", ".downloads a", async (link, event) => {
  event.preventDefault();
  all(".downloads .problem").forEach((old) => old.remove());
  link.ariaBusy = "true";
  try {
    const response = await ask(link.href);
    const name = response.headers.get("content-disposition")?.split("''")[1];
    const href = URL.createObjectURL(await response.blob());
    const download = name ? decodeURIComponent(name) : link.download;
    Object.assign(document.createElement("a"), { href, download }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    link.parentElement.after(problem(error));
  }
  link.ariaBusy = "false";
});

async function watch(card) {
  const status = card.querySelector("[role=status]");
  try {
    const job = await (await ask(card.dataset.watch)).json();
    if (!["queued", "running"].includes(job.status)) return location.reload();
    card.querySelector("progress").value = job.progress;
    status.textContent = job.status === "queued" ? "Waiting for a worker." : `${Math.floor(job.progress * 100)}% done.`;
  } catch (error) {
    status.textContent = error.message;
  }
  setTimeout(watch, 700, card);
}
all("[data-watch]").forEach(watch);

for (const time of all("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
